// The register tile of products whose operands are narrower than floats. It counts in 32-bit words,
// whatever those hold, and so shares its packing and its windows with the float tile. It leaves raw
// sums in a buffer, for simd/ending.h to make results of.
#pragma once

#include <array>
#include <cstddef>

#include "kernels/simd/tile.h"

namespace burnish {

enum class Dot : uint8_t {
  kFloats,
  kHalves,   // Float inputs and float16 weights.
  kBFloats,  // Both bfloat16.
  kShorts,   // Both int16, for int32 sums.
  kBytes,    // uint8 inputs and int8 weights, for int32 sums.
};

// A column of tiles, one panel wide and a few tall.
struct NarrowStrip {
  // Where each row of A starts. More follow, up to whole tiles.
  const std::byte* const* rows = nullptr;
  std::span<const Segment> segments;  // In words. None is empty.
  const float* b = nullptr;

  // What each column's sum starts at, in whole vectors.
  const int32_t* start = nullptr;
  // Whole tiles are written, even past the last row.
  float* sums = nullptr;
  int64_t sums_stride = 0;

  const char* prefetch = nullptr;
  int64_t prefetch_step = 0;  // In bytes, for each step of depth.
};

// A multiple of every tile's height.
constexpr int kMaxStripRows = 24;

struct NarrowTiles {
  int rows = 1;  // Of the widest tile.
  int max_vectors = 1;
  // A step of depth takes this many words of A. Each segment must be a multiple.
  int step = 1;
  // Whether the weights must pass sums_fit_16_bits().
  bool sums_in_16_bits = false;
  // What is taken off each input before it is multiplied.
  int input_offset = 0;
  // By width in vectors. Each advances strip.prefetch.
  std::array<void (*)(NarrowStrip& strip, int64_t rows), kMaxTileVectors + 1> strips = {};
};

// The fastest that this CPU has.
const NarrowTiles& narrow_tiles(Isa isa, Dot dot);

}  // namespace burnish
