#include "kernels/tactic.h"

#include <algorithm>
#include <cstdlib>

namespace burnish {

Params settle(const std::vector<Knob>& knobs, const Params& wanted) {
  Params params;
  for (const Knob& knob : knobs) {
    const auto wish = wanted.find(knob.name);
    const int64_t target = wish == wanted.end() ? knob.preferred : wish->second;
    const auto distance = [&](int value) { return std::abs(value - target); };
    params.emplace(knob.name, std::ranges::min(knob.values, {}, distance));
  }
  return params;
}

}  // namespace burnish
