// Pooling along one row of a channels-last output.
#pragma once

#include <cstdint>

#include "base/cpu.h"
#include "kernels/simd/reduce.h"

namespace burnish {

// What one output position reads along one axis.
struct Taps {
  int64_t start;  // The offset of the first that is inside the input, in floats.
  int64_t count;  // Of those inside: at least one.
  float divisor;  // This axis's factor of an average's divisor.
};

struct PoolRow {
  const float* image;
  float* to;
  int64_t channels;
  Taps depth;
  Taps height;
  const Taps* widths;  // One for each of `pixels`.
  int64_t pixels;
  // From tap to tap, in floats.
  int64_t depth_step;
  int64_t height_step;
  int64_t width_step;
};

using PoolFn = void (*)(const PoolRow&);

PoolFn pool_fn(Isa isa, Reduction reduction);
// The maximum of bytes, where each float stands for four of them.
PoolFn byte_pool_fn(Isa isa);

}  // namespace burnish
