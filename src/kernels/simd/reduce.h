// Sums and extremes along rows and down columns, and the layer norm that is built on them.
#pragma once

#include <cstdint>

#include "base/cpu.h"

namespace burnish {

// An extreme is NaN if any of its elements is.
enum class Reduction : uint8_t { kSum, kMax, kMin };

struct ReduceBlock {
  const float* from;
  float* to;  // Dense.
  int64_t rows;
  int64_t columns;
  int64_t stride;  // From row to row.
  float divisor;   // Of each sum.
};

using ReduceFn = void (*)(const ReduceBlock&);

// Gives a result for each row.
ReduceFn reduce_rows_fn(Isa isa, Reduction reduction);
// Gives a result for each column. The rows are added in turn, so keep them few.
ReduceFn reduce_columns_fn(Isa isa, Reduction reduction);

struct LayerNormBlock {
  const float* from;
  const float* scale;
  const float* bias;  // May be null.
  float* to;
  int64_t rows;
  int64_t columns;
  float epsilon;
};

using LayerNormFn = void (*)(const LayerNormBlock&);

LayerNormFn layer_norm_fn(Isa isa);

}  // namespace burnish
