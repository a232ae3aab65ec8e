// The register tile behind every matrix product: matmul, convolution, Winograd and attention.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/cpu.h"
#include "kernels/simd/finish.h"

namespace burnish {

// `depth` consecutive floats of a row of A, starting `offset` into it. A matrix row is one segment.
// A convolution's window is several, so no matrix of patches is ever built.
struct Segment {
  int64_t offset = 0;
  int64_t depth = 0;
};

// A column of tiles, one panel wide: C = finish(A B + bias + addend).
struct Strip {
  // Row r of A starts at a + row_offsets[r] or, without the table, at a + r * a_stride.
  const float* a = nullptr;
  const int64_t* row_offsets = nullptr;
  int64_t a_stride = 0;
  std::span<const Segment> segments;

  // Packed: for each step of depth, `columns` floats padded with zeros to whole vectors.
  const float* b = nullptr;
  int columns = 0;

  float* c = nullptr;
  int64_t c_stride = 0;
  const float* bias = nullptr;     // Optional.
  const float* addend = nullptr;   // Optional. Laid out as C, and may be C.
  const Finish* finish = nullptr;  // Optional.

  // The weights that come next, fetched a little at a time while these are in use.
  const char* prefetch = nullptr;
  int64_t prefetch_step = 0;  // In bytes, for each kTileUnroll steps of depth.
};

constexpr int kTileUnroll = 4;
// The cache lines that a tile of this many columns fetches in those steps.
constexpr int prefetch_lines(int columns) { return columns <= 32 ? 2 : (columns + 15) / 16; }
constexpr int kMaxTileRows = 12;
constexpr int kMaxTileVectors = 4;

// Computes rows [first, last), a whole number of tiles, and advances strip.prefetch.
using StripFn = void (*)(Strip& strip, int64_t first, int64_t last);

// A single row has too few sums to keep the pipes busy, and reads memory as a single stream. This
// takes it through kRowPanels whole panels at once, whose weights lie `panel_stride` apart. The
// sums come out as a tile's would.
constexpr int kRowPanels = 4;
using RowFn = void (*)(const Strip& strip, int64_t row, int64_t panel_stride);

struct TileSet {
  int lanes = 1;
  int max_vectors = 1;
  // By width in vectors: the tallest tile that fits the registers.
  std::array<int, kMaxTileVectors + 1> max_rows = {};
  // By width in vectors, then by rows.
  std::array<std::array<StripFn, kMaxTileRows + 1>, kMaxTileVectors + 1> strips = {};
  std::array<RowFn, kMaxTileVectors + 1> rows = {};  // By width in vectors.
  // to = from, with each of `rows` packed rows times its factor.
  void (*scale_rows)(const float* from, const float* factors, float* to, int64_t rows,
                     int vectors) = nullptr;
  // Does nothing but multiply-adds, and returns how many floating-point operations that was.
  double (*burn)(int64_t rounds) = nullptr;
};

const TileSet& tile_set(Isa isa);

}  // namespace burnish
