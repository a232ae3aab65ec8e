#include "ops/reshape.h"

#include <algorithm>

namespace burnish {

std::optional<Ints> reshape_target(const Dims& from, const Dims& to) {
  Ints target;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis].is_constant() && to[axis].value() > 0) {
      target.push_back(to[axis].value());
    } else {
      target.push_back(axis < from.size() && from[axis] == to[axis] ? 0 : -1);
    }
  }
  // A -1 is found by dividing by the other sizes, so it cannot stand beside one that may be zero.
  const auto open = std::ranges::count_if(target, [](int64_t size) { return size <= 0; });
  if (open > 1 && std::ranges::count(target, -1) > 0) return std::nullopt;
  return target;
}

std::vector<AxisGroup> reshape_groups(const Dims& from, const Dims& to) {
  std::vector<AxisGroup> groups;
  int64_t i = 0;
  int64_t j = 0;
  while (i < std::ssize(from) && j < std::ssize(to)) {
    AxisGroup group = {{i}, {j}};
    Dim before = from[i++];
    Dim after = to[j++];
    while (before != after) {
      if (i < std::ssize(from) && (j == std::ssize(to) || !exact_div(before, after))) {
        before = before * from[i++];
      } else if (j < std::ssize(to)) {
        after = after * to[j++];
      } else {
        return {};
      }
    }
    group.from.end = i;
    group.to.end = j;
    groups.push_back(group);
  }
  if (groups.empty() || product({from.begin() + i, from.end()}) != 1 ||
      product({to.begin() + j, to.end()}) != 1) {
    return {};
  }
  groups.back().from.end = std::ssize(from);
  groups.back().to.end = std::ssize(to);
  return groups;
}

}  // namespace burnish
