// The left-hand side of a narrow product. The input is read in place if it is already in words that
// suit the dot. Otherwise it is staged: padded, widened or rounded into scratch, all in one pass.
#pragma once

#include "kernels/conv_product.h"
#include "kernels/narrow_filters.h"

namespace burnish {

class NarrowWindows {
 public:
  // `input` is channels-last.
  NarrowWindows(const NarrowFilters& filters, DType dtype, const Shape& input, Deal deal);

  // They count in words.
  const Windows& windows() const { return windows_; }
  // In whole cache lines.
  int64_t scratch_bytes() const { return staged_bytes_ + levels_bytes_; }
  // Gives what the product reads.
  const float* stage(const Buffers& buffers, int threads) const;
  // Once staged, the levels of the window that starts at `row`.
  Levels levels(const Buffers& buffers, const std::byte* row) const {
    return rounds_ ? row_levels(buffers)[(row - buffers.scratch) / position_bytes_]
                   : levels_at(buffers, kInputScale);
  }

 private:
  // Stages `count` positions, from the input's `from` to the padded `to`.
  void convert(const Buffers& buffers, int64_t from, int64_t to, int64_t count) const;
  void pad(const Buffers& buffers, int64_t to, int64_t count) const;
  Levels* row_levels(const Buffers& buffers) const {
    return reinterpret_cast<Levels*>(buffers.scratch + staged_bytes_);
  }

  const NarrowFilters* filters_;
  const Endings* functions_;
  Windows windows_;
  int64_t source_size_;  // Of an element.
  int64_t positions_;
  int64_t position_bytes_;
  bool rounds_;
  int64_t staged_bytes_ = 0;
  int64_t levels_bytes_ = 0;
};

}  // namespace burnish
