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
  // From one position to the next. The residual is laid out as the output.
  int64_t input_stride = 0;
  int64_t output_stride = 0;

  // The input rows under the kernel that are not padding.
  const float* const* inputs = nullptr;
  int64_t rows = 0;

  // [channel / lanes][kernel row][kernel column][lane], from the kernel row that meets inputs[0].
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
