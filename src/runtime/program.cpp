#include "runtime/program.h"

#include <algorithm>
#include <utility>

#include "base/thread_pool.h"
#include "lower/lower.h"

namespace burnish {

Program::Program(Graph graph, Schedule schedule, int threads, Isa isa,
                 const std::function<void()>& tick)
    : graph_(std::move(graph)),
      schedule_(std::move(schedule)),
      threads_(std::clamp(threads, 1, kMaxThreads)),
      isa_(isa),
      signature_(graph_),
      decider_(schedule_),
      lowered_(lower(graph_, decider_)),
      partition_(burnish::partition(lowered_)),
      caches_(partition_.regions.size()) {
  // Packing may do arithmetic, whose results must not depend on which thread did it.
  const FlushDenormals mode;
  bindings_.reserve(lowered_.nodes.size());
  for (int node = 0; node < std::ssize(lowered_.nodes); ++node) {
    if (tick) tick();
    bindings_.push_back(bind_kernel(site(node), schedule_, decider_.tuned_here()));
  }
}

std::shared_ptr<const Plan> Program::plan(size_t region, const PlanKey& key,
                                          std::span<const Tensor> slots) const {
  if (auto cached = caches_[region].find(key)) return cached;
  // Outside the lock: two callers may plan the same shapes, but neither stalls the others.
  auto plan = std::make_shared<const Plan>(
      make_plan({lowered_, partition_, bindings_, threads_}, partition_.regions[region], slots));
  caches_[region].insert(key, plan);
  return plan;
}

}  // namespace burnish
