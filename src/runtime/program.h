// A graph made ready to run on this machine: lowered, with kernels chosen and weights packed.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/cpu.h"
#include "ir/graph.h"
#include "lower/schedule.h"

namespace burnish {

// Immutable as far as its users can tell, and safe to share between threads. Run it in a Session.
class Program {
 public:
  // `graph` has its types inferred. `threads` is at least 1. Kernel choices that were timed on
  // another kind of machine are ignored, but stay in schedule().
  Program(Graph graph, Schedule schedule, int threads, Isa isa = active_isa());
  ~Program();

  const Graph& graph() const;
  const Schedule& schedule() const;
  int threads() const;
  // What the kernels run: the graph after fusion, with its layouts made explicit.
  const Graph& lowered() const;

 private:
  friend class Session;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace burnish
