#include "ops/axes.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "ir/elements.h"

namespace burnish {

int normalize_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Ints normalize_axes(Ints axes, int rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    *axis = normalize_axis(*axis, rank);
    if (std::find(axes.begin(), axis, *axis) != axis) fail("axis {} is named twice", *axis);
  }
  return axes;
}

Ints all_axes(int rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims shape = a.size() < b.size() ? b : a;
  auto size = shape.end() - std::ssize(shorter);
  for (const Dim& other : shorter) {
    const std::optional<Dim> both = broadcast(*size, other);
    if (!both) fail("the shapes {} and {} do not broadcast", a, b);
    *size++ = *both;
  }
  return shape;
}

Ints broadcast_strides(const Shape& from, const Shape& to) {
  BURNISH_CHECK(from.size() <= to.size());
  Ints strides = strides_of(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return strides;
}

AxisSplit split_at(const Shape& shape, int begin, int end) {
  const std::span<const int64_t> sizes = shape;
  return {element_count(sizes.first(begin)), element_count(sizes.subspan(begin, end - begin)),
          element_count(sizes.subspan(end))};
}

Ints transpose_perm(const Attributes& attributes, int rank) {
  if (!attributes.has("perm")) {
    const Ints axes = all_axes(rank);
    return {axes.rbegin(), axes.rend()};
  }
  const Ints& perm = attributes.get<Ints>("perm");
  if (std::ssize(perm) != rank || normalize_axes(perm, rank) != perm) {
    fail("perm {} does not order the axes 0 to {}", perm, rank - 1);
  }
  return perm;
}

Ints reduce_axes(const Attributes& attributes, const Tensor* axes, int rank) {
  if (!axes || axes->size() == 0) {
    return attributes.get<int64_t>("noop_with_empty_axes", 0) != 0 ? Ints() : all_axes(rank);
  }
  Ints sorted = normalize_axes(to_ints(*axes), rank);
  std::ranges::sort(sorted);
  return sorted;
}

Ints pad_amounts(const Tensor& pads, const Tensor* axes, int rank) {
  const Ints padded = axes ? normalize_axes(to_ints(*axes), rank) : all_axes(rank);
  const Ints given = to_ints(pads);
  if (given.size() != 2 * padded.size()) {
    fail("{} axes need {} pads, found {}", padded.size(), 2 * padded.size(), given.size());
  }
  Ints amounts(2 * static_cast<size_t>(rank));
  for (size_t i = 0; i < padded.size(); ++i) {
    amounts[padded[i]] = given[i];
    amounts[padded[i] + rank] = given[i + padded.size()];
  }
  return amounts;
}

SliceAxis slice_axis(int64_t size, int64_t start, int64_t end, int64_t step) {
  if (step == 0) fail("a slice's step is zero");
  if (size == 0) return {};
  const bool forward = step > 0;
  const int64_t last = forward ? size : size - 1;
  start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, last);
  end = std::clamp<int64_t>(end < 0 ? end + size : end, forward ? 0 : -1, last);
  if (forward ? end <= start : end >= start) return {};
  const int64_t count = (end - start + (forward ? -1 : 1)) / step + 1;
  return {start, count > 1 ? step : 1, count};
}

std::vector<SliceAxis> slice_axes(const Shape& shape, std::span<const Tensor* const> inputs) {
  const auto has = [&](size_t index) { return index < inputs.size() && inputs[index]; };
  BURNISH_CHECK(has(1) && has(2));
  const Ints starts = to_ints(*inputs[1]);
  const Ints ends = to_ints(*inputs[2]);
  const Ints steps = has(4) ? to_ints(*inputs[4]) : Ints(starts.size(), 1);
  const Ints axes =
      normalize_axes(has(3) ? to_ints(*inputs[3]) : all_axes(static_cast<int>(starts.size())),
                     static_cast<int>(shape.size()));
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    fail("starts, ends, axes and steps differ in length");
  }
  std::vector<SliceAxis> slices;
  slices.reserve(shape.size());
  for (const int64_t size : shape) slices.push_back({0, 1, size});
  for (size_t i = 0; i < axes.size(); ++i) {
    slices[axes[i]] = slice_axis(shape[axes[i]], starts[i], ends[i], steps[i]);
  }
  return slices;
}

}  // namespace burnish
