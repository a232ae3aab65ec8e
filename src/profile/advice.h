// Applies the rules, and works out which of their findings Burnish has dealt with.
#pragma once

#include <optional>
#include <vector>

#include "profile/rules.h"

namespace burnish {

// The versions of a model, in the order in which it becomes them.
struct Versions {
  std::optional<Listing> eager;
  std::optional<Listing> imported;  // Absent for an offline model.
  Listing simplified;
};

// The dearest first.
std::vector<Advice> advise(const Versions& versions, const Evidence& evidence);

}  // namespace burnish
