// Reading what a node says about axes, with ONNX's defaults and negative numbers resolved. Shape
// rules, kernels and passes share these, so that they cannot disagree. All throw on bad input.
// (Split needs nothing here: its outputs' shapes give the sizes.)
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "burnish/tensor.h"
#include "ir/attributes.h"
#include "ir/dim.h"

namespace burnish {

// From [-rank, rank) to [0, rank).
int normalize_axis(int64_t axis, int rank);
// In the given order. No axis may appear twice.
Ints normalize_axes(Ints axes, int rank);
// 0, 1, ..., rank - 1.
Ints all_axes(int rank);

// NumPy's broadcasting.
Dims broadcast_shapes(const Dims& a, const Dims& b);
// For each axis of `to`, the step in a dense tensor of shape `from`: zero where that is repeated.
Ints broadcast_strides(const Shape& from, const Shape& to);

// A tensor seen as [outer, size, inner].
struct AxisSplit {
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;
};

// `size` is the product of the axes in [begin, end).
AxisSplit split_at(const Shape& shape, int begin, int end);
inline AxisSplit split_at(const Shape& shape, int axis) { return split_at(shape, axis, axis + 1); }

// Output axis i of a Transpose is input axis perm[i].
Ints transpose_perm(const Attributes& attributes, int rank);

// The axes that a ReduceMean or a relative works on, sorted. `axes` is its second input, or null.
Ints reduce_axes(const Attributes& attributes, const Tensor* axes, int rank);

// What a Pad adds before each of `rank` axes, then after each. Negative amounts cut. `pads` is its
// second input and `axes` its fourth, or null.
Ints pad_amounts(const Tensor& pads, const Tensor* axes, int rank);

// Output position i reads the input at start + i * step. With fewer than two positions the step is
// 1, and with none the start is 0.
struct SliceAxis {
  int64_t start = 0;
  int64_t step = 1;
  int64_t count = 0;
};

// One axis of a Slice, clamped to `size`.
SliceAxis slice_axis(int64_t size, int64_t start, int64_t end, int64_t step);
// Every axis of a Slice of `shape`. `inputs` are the node's, of which the first is not read.
std::vector<SliceAxis> slice_axes(const Shape& shape, std::span<const Tensor* const> inputs);

}  // namespace burnish
