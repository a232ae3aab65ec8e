// Choosing the kernel for a lowered node, and its params for a shape.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/memory.h"
#include "kernels/tactic.h"
#include "lower/schedule.h"

namespace burnish {

// Equal for nodes that do the same work: made of the operator, attributes and input types, never of
// names or weights.
std::string kernel_key(const Site& site);

// The tactics that `schedule` lets `site` use. The default, if there is one, comes first.
std::vector<const Tactic*> eligible_tactics(const Site& site, const Schedule& schedule,
                                            std::span<const Tactic* const> tactics = all_tactics());

// The packings that `tactic` offers at `site`.
std::vector<Knob> packing_knobs(const Tactic& tactic, const Site& site);

// A node's kernel. It refers to the site's graph and to the schedule.
struct Binding {
  // Both null if the node runs on the reference.
  const Tactic* tactic = nullptr;
  std::unique_ptr<Kernel> kernel;
  Params packing;
  const KernelChoice* choice = nullptr;
  int64_t packed_bytes = 0;    // That the kernel holds.
  std::vector<Tensor> packed;  // The part of those that an offline model can keep.

  // What was tuned for these shapes or for similar ones, and otherwise the defaults.
  Params params(const Workload& workload) const;
};

// All but the kernel. Ignores the schedule's kernel choices unless `tuned_here`.
Binding choose_binding(const Site& site, const Schedule& schedule, bool tuned_here);
// Adds the kernel, for which it packs the node's weights unless they were `kept`. `slab` may be
// null.
void prepare_kernel(Binding& binding, const Site& site, std::span<const Tensor> kept, Slab* slab);

}  // namespace burnish
