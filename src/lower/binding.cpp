#include "lower/binding.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/format.h"
#include "kernels/packed_weights.h"

namespace burnish {
namespace {

// The largest factor by which two sets of inputs differ in size.
double disparity(const std::vector<Shape>& tuned, const Workload& workload) {
  if (tuned.size() != workload.inputs.size()) return std::numeric_limits<double>::infinity();
  double worst = 1;
  for (size_t i = 0; i < tuned.size(); ++i) {
    if (tuned[i] == workload.inputs[i].shape) continue;
    double ratio = 1.0 / element_count(workload.inputs[i].shape);
    for (const int64_t size : tuned[i]) ratio *= size;
    // Another shape of the same size is still not as good as the very shape.
    worst = std::max({worst, ratio, 1 / ratio, 1.01});
  }
  return worst;
}

}  // namespace

std::string kernel_key(const Site& site) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < site.node.inputs.size(); ++i) {
    parts.push_back(site.node.has_input(i)
                        ? cat("{}{}", site.constant(i) ? "const " : "", site.input(i))
                        : "_");
  }
  for (const auto& [name, attribute] : site.attributes()) {
    const auto spell = []<class T>(const T& value) {
      if constexpr (std::is_same_v<T, Tensor>) {
        return to_string(type_of(value));
      } else {
        return cat("{}", value);
      }
    };
    parts.push_back(cat("{}={}", name, std::visit(spell, attribute)));
  }
  return cat("{}({})", site.node.op, join(parts, ", "));
}

std::vector<const Tactic*> eligible_tactics(const Site& site, const Schedule& schedule,
                                            std::span<const Tactic* const> tactics) {
  std::vector<const Tactic*> good;
  std::vector<const Tactic*> possible;
  for (const Tactic* tactic : tactics) {
    if (tactic->approximate && !schedule.allows(kFastAlgorithms)) continue;
    const Fit fit = tactic->fit(site);
    if (fit != Fit::kNo) (fit == Fit::kGood ? good : possible).push_back(tactic);
  }
  good.insert(good.end(), possible.begin(), possible.end());
  return good;
}

std::vector<Knob> packing_knobs(const Tactic& tactic, const Site& site) {
  return tactic.packings ? tactic.packings(site) : std::vector<Knob>();
}

Params Binding::params(const Workload& workload) const {
  // Beyond this, the formulas know more about a shape than a neighbour's timings do.
  constexpr double kMaxDisparity = 2;
  const std::vector<Knob> knobs = kernel->knobs(workload);
  if (!choice || choice->shapes.empty()) return settle(knobs);
  const auto distance = [&](const TunedShape& tuned) { return disparity(tuned.inputs, workload); };
  const TunedShape& nearest = *std::ranges::min_element(choice->shapes, {}, distance);
  return distance(nearest) <= kMaxDisparity ? settle(knobs, nearest.params) : settle(knobs);
}

Binding choose_binding(const Site& site, const Schedule& schedule, bool tuned_here) {
  const std::vector<const Tactic*> tactics = eligible_tactics(site, schedule);
  if (tactics.empty()) return {};
  Binding binding = {tactics[0]};

  const auto& choices = schedule.kernels;
  const auto stored =
      tuned_here && !choices.empty() ? choices.find(kernel_key(site)) : choices.end();
  for (const Tactic* tactic : tactics) {
    if (stored != choices.end() && stored->second.tactic == tactic->name &&
        stored->second.version == tactic->version) {
      binding.tactic = tactic;
      binding.choice = &stored->second;
    }
  }
  binding.packing = settle(packing_knobs(*binding.tactic, site),
                           binding.choice ? binding.choice->packing : Params());
  return binding;
}

void prepare_kernel(Binding& binding, const Site& site, std::span<const Tensor> kept, Slab* slab) {
  if (!binding.tactic) return;
  const int64_t before = allocation_balance();
  PackingLog log(kept, slab);
  binding.kernel = binding.tactic->prepare(site, binding.packing);
  binding.packed = log.results();
  binding.packed_bytes = allocation_balance() - before + log.reused_bytes();
}

}  // namespace burnish
