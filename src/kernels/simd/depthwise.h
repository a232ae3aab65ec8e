// Depthwise convolution over channels-last rows. Lanes are channels, so nothing is shuffled.
#pragma once

#include <cstdint>

#include "base/math.h"
#include "kernels/simd/finish.h"
#include "ops/window.h"

namespace burnish {

// One row of output positions, for some of the channels. Pointers are to the first of those.
struct DepthwiseRow {
  WindowAxis x;
  int64_t channels = 0;
  int64_t pixel_stride = 0;  // In the input, the residual and the output.

  // The first input row under the kernel that is not padding, and how many there are.
  const float* input = nullptr;
  int64_t rows = 0;
  int64_t row_stride = 0;

  // [channel / lanes][kernel row][kernel column][lane], from the kernel row that meets `input`.
  const float* weights = nullptr;
  int64_t taps = 0;  // Of the whole kernel.

  const float* bias = nullptr;      // Optional.
  const float* residual = nullptr;  // Optional.
  const Finish* finish = nullptr;
  float* output = nullptr;
};

using DepthwiseFn = void (*)(const DepthwiseRow& row);

// Positions are computed this many at a time. Seven sums, seven weights and an input fill sixteen
// registers.
constexpr int kDepthwiseTiles[] = {4, 7};

DepthwiseFn depthwise_fn(Isa isa, const WindowAxis& x, int tile);

}  // namespace burnish
