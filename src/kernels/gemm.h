// Matrix products over packed weights: how a block of the result is computed, and how the blocks
// are shared among threads.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/math.h"
#include "kernels/panels.h"
#include "kernels/simd/tile.h"
#include "kernels/tactic.h"

namespace burnish {

// C = finish(A B + bias + residual). See Strip for how rows of A are found.
struct GemmOperands {
  const float* a = nullptr;
  int64_t a_stride = 0;
  const int64_t* row_offsets = nullptr;
  const float* b = nullptr;
  float* c = nullptr;
  int64_t c_stride = 0;
  // The column that `c` and `residual` start at, if they hold only some.
  int64_t first_column = 0;
  const float* bias = nullptr;
  const float* residual = nullptr;
  const Finish* finish = nullptr;
  // The packed matrix that this thread is likely to need after B, if any.
  const float* next_b = nullptr;
};

// Computes blocks of a product on the calling thread.
class Gemm {
 public:
  // "tile_rows" and "depth_block".
  static std::vector<Knob> knobs(const Panels& panels);

  // Without segments, a row of A is contiguous.
  Gemm(const Panels& panels, const Params& params, std::span<const Segment> segments = {});

  static Gemm with_defaults(const Panels& panels, std::span<const Segment> segments = {}) {
    return {panels, settle(knobs(panels)), segments};
  }

  const Panels& panels() const { return panels_; }
  int tile_rows() const { return tile_rows_; }

  void run(const GemmOperands& operands, Range rows, Range panels) const;
  void run(const GemmOperands& operands, int64_t rows) const {
    run(operands, {0, rows}, {0, panels_.count()});
  }

 private:
  struct DepthBlock {
    Range depth;
    std::vector<Segment> segments;
  };

  Panels panels_;
  const TileSet* tiles_;
  int tile_rows_;
  std::vector<DepthBlock> blocks_;
};

// Cuts `batches` products of the same shape into tasks.
class GemmGrid {
 public:
  struct Task {
    int64_t batch = 0;
    Range rows;
    Range panels;
  };

  // Gemm's knobs, and "row_block", "column_block" and "split": 0 gives each thread its own rows, 1
  // its own columns.
  static std::vector<Knob> knobs(const Panels& panels, int64_t rows);
  // The last three alone.
  static std::vector<Knob> own_knobs(const Panels& panels, int64_t rows);

  GemmGrid(const Panels& panels, int tile_rows, int64_t batches, int64_t rows, int threads,
           const Params& params);
  GemmGrid(const Gemm& gemm, int64_t batches, int64_t rows, int threads, const Params& params)
      : GemmGrid(gemm.panels(), gemm.tile_rows(), batches, rows, threads, params) {}

  // Fewer than were offered if the work is small.
  int threads() const { return threads_; }
  int64_t size() const { return batches_ * row_parts_ * column_parts_; }
  int64_t max_rows() const {
    return ceil_div(ceil_div(rows_, tile_rows_), row_parts_) * tile_rows_;
  }
  Task operator[](int64_t index) const;

 private:
  int64_t batches_;
  int64_t rows_;
  int64_t tile_rows_;
  int64_t panels_;
  int threads_;
  bool by_columns_;
  int64_t row_parts_;
  int64_t column_parts_;
};

// A knob for the size of the blocks that `total` is cut into: those of `sizes` that really cut it,
// and kWhole. The default is the first that is at least `preferred`.
Knob block_knob(std::string_view name, std::vector<int> sizes, int64_t total, int64_t preferred);

// Each of `offsets` followed by `count` - 1 more, `step` apart: one more axis of a table.
Ints spread(const Ints& offsets, int64_t count, int64_t step);

// How many of `threads` are worth starting for this many multiply-adds.
int threads_for_product(double multiply_adds, int threads);

}  // namespace burnish
