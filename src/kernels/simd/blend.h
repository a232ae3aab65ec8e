// Weighted sums of a few rows, which is all that resampling does.
#pragma once

#include <cstdint>

#include "base/cpu.h"

namespace burnish {

// Row r of `to` is the sum of weights[i] times the row at from + offsets[i], for the `taps` values
// of i from r * taps on.
struct Blend {
  const float* from = nullptr;
  const int64_t* offsets = nullptr;
  const float* weights = nullptr;
  int64_t taps = 0;
  float* to = nullptr;  // Dense.
  int64_t rows = 1;
  int64_t columns = 0;
  // Whether the sums add to what `to` holds.
  bool accumulates = false;
};

using BlendFn = void (*)(const Blend&);

BlendFn blend_fn(Isa isa);

}  // namespace burnish
