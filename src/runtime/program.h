// A graph made ready to run on this machine: lowered, with kernels chosen and weights packed.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "base/cpu.h"
#include "base/file.h"
#include "ir/graph.h"
#include "lower/binding.h"
#include "lower/decider.h"
#include "lower/schedule.h"
#include "runtime/backend.h"
#include "runtime/kept_weights.h"
#include "runtime/plan_cache.h"
#include "runtime/signature.h"

namespace burnish {

// The lowered graph, or one of the bodies inside it.
struct Routine {
  const Graph& graph;
  // The Program's number for the graph's first node.
  int first_node = 0;
  Partition partition;
  // For each region: its plans, or else the index of the routine for its node's first body.
  mutable std::vector<PlanCache> caches;
  std::vector<size_t> first_bodies;
};

// Immutable as far as its users can tell, and safe to share between threads. Run it in a Session.
class Program {
 public:
  // `graph` has its types inferred. `threads` is at least 1. Kernel choices that were timed on
  // another kind of machine are ignored, but stay in schedule(). `tick` is called as the weights
  // are packed, and may throw. `kept` spares that, if it suits this program.
  Program(Graph graph, Schedule schedule, int threads, Isa isa = active_isa(),
          const std::function<void()>& tick = {}, const KeptWeights& kept = {});
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const Graph& graph() const { return graph_; }
  const Schedule& schedule() const { return schedule_; }
  int threads() const { return threads_; }
  const Signature& signature() const { return signature_; }
  // Null on the CPU. Otherwise it runs the graph, and lowered() is empty.
  const Backend* backend() const { return backend_.get(); }

  // What the kernels run: the graph after fusion, with its layouts made explicit.
  const Graph& lowered() const { return lowered_; }
  const std::vector<Decision>& decisions() const { return decider_.decisions(); }
  // Nodes are numbered through all routines, starting with those of lowered() itself.
  int node_count() const { return static_cast<int>(sites_.size()); }
  const Site& site(int node) const { return sites_[node]; }
  const Binding& binding(int node) const { return bindings_[node]; }
  KeptWeights packed_weights() const;
  bool uses_kept_weights() const { return uses_kept_weights_; }
  // Throws if a file that the weights are mapped from has been written into.
  void expect_files_unchanged() const;
  // The first is for lowered(). The bodies of one node follow each other.
  std::span<const Routine> routines() const { return routines_; }

  // The plan of a region for the inputs in `slots`, whose key is `key`.
  std::shared_ptr<const Plan> plan(const Routine& routine, size_t region, const PlanKey& key,
                                   std::span<const Tensor> slots) const;

 private:
  void add_routines();
  uint64_t packing_tag() const;

  Graph graph_;
  std::set<const MappedFile*> files_;
  Schedule schedule_;
  int threads_;
  Isa isa_;
  Signature signature_;
  std::unique_ptr<Backend> backend_;
  Decider decider_;
  Graph lowered_;
  std::vector<Routine> routines_;
  std::vector<Site> sites_;
  std::vector<Binding> bindings_;
  bool uses_kept_weights_ = false;
};

}  // namespace burnish
