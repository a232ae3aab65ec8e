// The transforms of Winograd's F(m x m, 3 x 3), for m of 2 and 4. A tile of m x m outputs comes
// from (m + 2)² "points", and a point holds one float for each channel.
#pragma once

#include <cstdint>

#include "kernels/simd/finish.h"

namespace burnish {

constexpr int kMaxWinogradPoints = 36;

struct WinogradTransforms {
  // From a filter's 9 taps to its points, for `count` filters. Each tap, and each point, is a run
  // of floats a stride from the next.
  void (*filter)(const float* taps, int64_t tap_stride, float* points, int64_t point_stride,
                 int64_t count);
  // From the input pixels under a tile, row by row, to its points.
  void (*input)(const float* const* pixels, float* points, int64_t point_stride, int64_t channels);

  struct Output {
    const float* points = nullptr;
    int64_t point_stride = 0;
    int64_t channels = 0;
    // Fewer than m at the image's edges.
    int rows = 0;
    int columns = 0;
    int64_t row_stride = 0;
    const float* bias = nullptr;      // Optional.
    const float* residual = nullptr;  // Optional.
    const Finish* finish = nullptr;
    float* output = nullptr;
  };
  void (*output)(const Output& tile);
};

const WinogradTransforms& winograd_transforms(Isa isa, int m);

}  // namespace burnish
