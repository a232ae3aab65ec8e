// Loops over the elements of several strided tensors at once. Axes that all of them cross evenly
// are merged, and the two innermost that remain go to an inner loop as a block of rows and columns.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "base/math.h"
#include "burnish/tensor.h"
#include "ir/attributes.h"
#include "kernels/tactic.h"

namespace burnish {

class Nest {
 public:
  // One number for each tensor, in elements.
  using Offsets = std::array<int64_t, 4>;

  struct Axis {
    int64_t size = 1;
    Offsets strides = {};
  };

  struct Block {
    Offsets start;
    int64_t rows;
    int64_t columns;
  };

  // `strides` has a list for each tensor, with a stride for each axis of `shape`.
  Nest(const Shape& shape, const std::vector<Ints>& strides);
  // Over an elementwise operator's output, which comes first, and its broadcast inputs.
  static Nest broadcasting(const Workload& workload);

  const Axis& rows() const { return rows_; }
  const Axis& columns() const { return columns_; }
  int64_t size() const { return size_; }

  // Reorders the axes so that blocks span the columns and the axis along which `tensor` is
  // contiguous, with the longer of the two as rows. Returns false if there is no such other axis.
  bool block_for_transposing(int tensor);

  // Calls body(block) for the blocks of part `index` of `parts`, in order.
  template <class Body>
  void for_each_block(int64_t parts, int64_t index, const Body& body) const {
    const Range units = share(ceil_div(size_, unit_), parts, index);
    const int64_t end = std::min(units.end * unit_, size_);
    for (int64_t at = units.begin * unit_; at < end;) {
      const Block block = block_at({at, end});
      body(block);
      at += block.rows * block.columns;
    }
  }

 private:
  // The largest block that starts a range of elements.
  Block block_at(Range elements) const;

  std::vector<Axis> outer_;  // The innermost first.
  Axis rows_;
  Axis columns_;
  int64_t size_;
  int64_t unit_;  // Parts are cut at multiples of this many elements.
};

// Where to cut rows of `size` elements: between rows if they are short, else between cache lines.
constexpr int64_t cutting_unit(int64_t size) { return size <= 1024 ? size : 64; }

}  // namespace burnish
