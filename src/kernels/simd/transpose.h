// Transposing a matrix of 32-bit elements.
#pragma once

#include <cstdint>

#include "base/cpu.h"

namespace burnish {

// to[column * to_stride + row] = from[row * from_stride + column]
struct TransposeBlock {
  const uint32_t* from;
  uint32_t* to;
  int64_t rows;
  int64_t columns;
  int64_t from_stride;
  int64_t to_stride;
};

using TransposeFn = void (*)(const TransposeBlock&);

TransposeFn transpose_fn(Isa isa);

}  // namespace burnish
