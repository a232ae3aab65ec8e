// Permutations of axes, as passes and lowering both need them.
#pragma once

#include <cstdint>

#include "ir/attributes.h"

namespace burnish {

// The permutation that undoes this one: where each axis is to be found in it.
inline Ints inverse(const Ints& permutation) {
  Ints positions(permutation.size());
  for (int64_t i = 0; i < std::ssize(positions); ++i) positions[permutation[i]] = i;
  return positions;
}

}  // namespace burnish
