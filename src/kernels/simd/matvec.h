// Products of a matrix and one vector. Each element of the matrix is used once, so packing it would
// cost more than the product: these read it where it lies.
#pragma once

#include <cstdint>
#include <span>

#include "base/cpu.h"
#include "kernels/simd/tile.h"

namespace burnish {

// to[r * to_stride] = (row r of A) · vector. See Strip for how rows of A are found.
struct RowDots {
  const float* a = nullptr;
  const int64_t* row_offsets = nullptr;
  int64_t a_stride = 0;
  std::span<const Segment> segments;
  int64_t rows = 0;
  const float* vector = nullptr;  // As long as the segments together.
  float* to = nullptr;
  int64_t to_stride = 1;
};

// to = the sum of weights[r] * (row r of A).
struct RowSum {
  const float* a = nullptr;
  int64_t a_stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  const float* weights = nullptr;
  float* to = nullptr;
};

struct MatVec {
  void (*dot_rows)(const RowDots&);
  void (*sum_rows)(const RowSum&);
};

const MatVec& matvec(Isa isa);

}  // namespace burnish
