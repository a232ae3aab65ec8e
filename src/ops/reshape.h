// Reasoning about reshapes whose sizes may be symbolic.
#pragma once

#include <optional>
#include <vector>

#include "base/math.h"
#include "ir/attributes.h"
#include "ir/dim.h"

namespace burnish {

// A constant target that makes Reshape turn `from` into `to` for any sizes, zero included.
std::optional<Ints> reshape_target(const Dims& from, const Dims& to);

// Runs of axes, before and after a reshape, that hold the same elements.
struct AxisGroup {
  Range from;
  Range to;
};

// Cuts both shapes into as many such groups as can be proved. Empty if their sizes may differ.
std::vector<AxisGroup> reshape_groups(const Dims& from, const Dims& to);

}  // namespace burnish
