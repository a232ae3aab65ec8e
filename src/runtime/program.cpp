#include "runtime/program.h"

#include <algorithm>
#include <utility>

#include "base/dot_products.h"
#include "base/file.h"
#include "base/format.h"
#include "base/thread_pool.h"
#include "ir/walk.h"
#include "lower/lower.h"
#include "runtime/offline_layout.h"
#include "runtime/preparation.h"

namespace burnish {

// A digest of the sources that decide how weights are packed. See layer.cmake.
std::string_view packing_version();

namespace {

std::set<const MappedFile*> files_behind(const Graph& graph) {
  std::set<const MappedFile*> files;
  for_each_graph(graph, [&](const Graph& part) {
    for (const Value& value : part.values) {
      if (!value.constant) continue;
      files.insert(MappedFile::holding(value.constant->data(), value.constant->byte_size()));
    }
  });
  files.erase(nullptr);
  return files;
}

}  // namespace

Program::Program(Graph graph, Schedule schedule, int threads, Isa isa,
                 const std::function<void()>& tick, const KeptWeights& kept)
    : graph_(std::move(graph)),
      files_(files_behind(graph_)),
      schedule_(std::move(schedule)),
      threads_(std::clamp(threads, 1, kMaxThreads)),
      isa_(isa),
      signature_(graph_),
      backend_(open_backend(graph_, schedule_, threads_)),
      decider_(schedule_),
      lowered_(backend_ ? Graph() : lower(graph_, decider_)) {
  if (backend_) return;
  add_routines();
  for (const Site& site : sites_) {
    bindings_.push_back(choose_binding(site, schedule_, decider_.tuned_here()));
  }
  uses_kept_weights_ = kept.by_node.size() == sites_.size() && kept.tag == packing_tag();
  prepare_kernels(bindings_, sites_, uses_kept_weights_ ? &kept : nullptr,
                  !schedule_.allows(kSpendMemory), tick);
}

// Even on one CPU, defaults follow the number of cores, so every node's choice is in it.
uint64_t Program::packing_tag() const {
  // CPUs with and without the dot products may share a key, but do not pack alike.
  std::string text = cat("{} {} {} {} {}", packing_version(), machine_key(), isa_,
                         has_byte_dot(isa_), has_bf16_dot(isa_));
  for (int node = 0; node < node_count(); ++node) {
    const Binding& binding = bindings_[node];
    text += cat("\n{} {}", kernel_key(sites_[node]), binding.tactic ? binding.tactic->name : "");
    for (const auto& [name, value] : binding.packing) text += cat(" {}={}", name, value);
  }
  return checksum(text);
}

KeptWeights Program::packed_weights() const {
  KeptWeights kept = {packing_tag()};
  for (const Binding& binding : bindings_) kept.by_node.push_back(binding.packed);
  return kept;
}

void Program::expect_files_unchanged() const {
  for (const MappedFile* file : files_) file->expect_unchanged();
}

void Program::add_routines() {
  std::vector<const Graph*> graphs = {&lowered_};
  while (routines_.size() < graphs.size()) {
    const Graph& graph = *graphs[routines_.size()];
    Routine routine = {graph, node_count(), partition(graph)};
    routine.caches = std::vector<PlanCache>(routine.partition.regions.size());
    for (const Region& region : routine.partition.regions) {
      routine.first_bodies.push_back(graphs.size());
      for (const Graph& body : graph.nodes[region.nodes.begin].bodies) graphs.push_back(&body);
    }
    for (const Node& node : graph.nodes) sites_.push_back({graph, node, isa_});
    routines_.push_back(std::move(routine));
  }
}

std::shared_ptr<const Plan> Program::plan(const Routine& routine, size_t region, const PlanKey& key,
                                          std::span<const Tensor> slots) const {
  PlanCache& cache = routine.caches[region];
  if (auto cached = cache.find(key)) return cached;
  // Outside the lock: two callers may plan the same shapes, but neither stalls the others.
  const Blueprint blueprint = {
      routine.graph,      routine.partition, std::span(bindings_).subspan(routine.first_node),
      routine.first_node, threads_,          !schedule_.allows(kSpendMemory)};
  auto plan =
      std::make_shared<const Plan>(make_plan(blueprint, routine.partition.regions[region], slots));
  cache.insert(key, plan);
  return plan;
}

}  // namespace burnish
