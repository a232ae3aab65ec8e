// How the right-hand side of a matrix product is packed for the tile kernels.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/math.h"
#include "kernels/tactic.h"

namespace burnish {

// A matrix in memory, with strides in floats.
struct MatrixView {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

// The layout of a packed depth x columns matrix: panels as wide as a tile, each stored whole, so
// that a tile reads its weights in one sweep. The last panel is as narrow as whole vectors allow.
class Panels {
 public:
  // The knob "vectors", a panel's width, for a matrix with this many columns.
  static Knob knob(Isa isa, int64_t columns);

  Panels(Isa isa, int vectors, int64_t depth, int64_t columns);

  Isa isa() const { return isa_; }
  int vectors() const { return vectors_; }
  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  int64_t width() const { return vectors_ * lanes_; }
  int64_t count() const { return ceil_div(columns_, width()); }
  // In floats, rounded up to whole cache lines.
  int64_t size() const { return round_up(depth_ * round_up(columns_, lanes_), 16); }

  Range columns_of(int64_t panel) const { return columns_of({panel, panel + 1}); }
  Range columns_of(Range panels) const {
    return {panels.begin * width(), std::min(columns_, panels.end * width())};
  }
  int vectors_of(int64_t panel) const {
    return (panel + 1) * width() < columns_ ? vectors_ : last_vectors_;
  }
  // Where a row of a panel starts, in floats.
  int64_t offset(int64_t panel, int64_t row) const {
    return panel * width() * depth_ + row * vectors_of(panel) * lanes_;
  }

  // Fills `rows` of one panel from the first rows of `from`.
  void pack_panel(int64_t panel, Range rows, MatrixView from, float* packed) const;
  void pack(MatrixView from, float* packed) const;
  // Fills one panel from filters that are [column][input][tap], with rows in the order
  // [tap][input].
  void pack_filters(int64_t panel, int64_t taps, const float* filters, float* packed) const;
  // Copies one panel of a packed matrix, with each row times its factor.
  void scale_rows(int64_t panel, const float* packed, const float* factors, float* scaled) const;

 private:
  void pad_panel(int64_t panel, Range rows, float* packed) const;

  Isa isa_;
  int lanes_;
  int vectors_;
  int64_t depth_;
  int64_t columns_;
  int last_vectors_;
};

}  // namespace burnish
