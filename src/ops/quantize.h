// How the scales of a QuantizeLinear or DequantizeLinear are spread over its tensor.
//
// One operator of our own quantizes without calibration. RoundToBytes(x) {axis=-1} takes and gives
// float32, and rounds each vector along `axis` to 256 levels that span it and hold zero:
//
//   low = min(0, min x)    high = max(0, max x)    scale = (high - low) / 255, or 1 if that is 0
//   zero = round(-low / scale)    y = (clamp(round(x / scale) + zero, 0, 255) - zero) * scale
#pragma once

#include <cstdint>

#include "ops/axes.h"

namespace burnish {

// The tensor is [outer, size, inner]. Without blocks, there is one scale for each position along
// `size`, which is 1 if a single scale serves all.
struct ScaleLayout : AxisSplit {
  // For shapes that the rule has accepted.
  ScaleLayout(const Attributes& attributes, const Shape& tensor, const Shape& scale);

  // Which scale and zero point an element has.
  int64_t index_for(int64_t element) const;

  int64_t block = 0;
};

struct IntegerRange {
  int32_t lowest = 0;
  int32_t highest = 0;
};

// Throws unless this is an integer type of 8 or 16 bits.
IntegerRange quantized_range(DType dtype);

}  // namespace burnish
