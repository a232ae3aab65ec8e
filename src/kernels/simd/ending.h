// What comes before and after the arithmetic of a narrow layer: widening and rounding its inputs,
// and making results of its sums.
#pragma once

#include <cstdint>

#include "burnish/tensor.h"
#include "kernels/simd/finish.h"

namespace burnish {

// The byte b stands for (b - zero) * scale.
struct Levels {
  float scale = 1;
  int32_t zero = 0;
};

// output = finish(sums * scales + bias + residual), for a block that is in cache. Pointers are to
// its first row and column.
struct Ending {
  int64_t rows = 0;
  int64_t columns = 0;
  float* sums = nullptr;  // May be overwritten.
  int64_t sums_stride = 0;

  // One for each column. With them, the sums are int32.
  const float* scales = nullptr;
  // Where rows of inputs have levels of their own, those, and each column's sum of weights.
  const Levels* row_levels = nullptr;
  const int32_t* weight_sums = nullptr;
  const float* bias = nullptr;

  // At most one of these, laid out as the output.
  const float* residual = nullptr;
  const uint8_t* residual_bytes = nullptr;
  Levels residual_levels;
  const Finish* finish = nullptr;

  void* output = nullptr;
  DType dtype = DType::kFloat32;  // Or uint8, or bfloat16.
  Levels levels;
  int64_t stride = 0;
};

// Rows of one type that become rows of another.
struct Conversion {
  int64_t rows = 0;
  int64_t columns = 0;
  const void* from = nullptr;
  int64_t from_stride = 0;
  void* to = nullptr;
  int64_t to_stride = 0;
};

struct Endings {
  void (*end)(const Ending& block);
  void (*bytes_to_floats)(const Conversion& rows, Levels levels);
  // Keeps the levels.
  void (*bytes_to_shorts)(const Conversion& rows);
  // Pixels of three levels to pixels of four, in one byte or in two. The fourth is zero.
  void (*colours_to_bytes)(const uint8_t* from, void* to, int64_t pixels);
  void (*colours_to_shorts)(const uint8_t* from, void* to, int64_t pixels);
  // Rounds each element times its column's gate.
  void (*gated_to_bytes)(const Conversion& rows, const float* gates, Levels levels);
  // RoundToBytes, with the levels in one byte or in two. A row that is not finite gets a NaN scale.
  // Unless `factors` is null, each column is first multiplied by its own.
  void (*round_to_bytes)(const Conversion& rows, const float* factors, Levels* levels);
  void (*round_to_shorts)(const Conversion& rows, const float* factors, Levels* levels);
};

const Endings& endings(Isa isa);

}  // namespace burnish
