// What reference evaluations are made of. Elements are moved by their size, and computed on in one
// of three wide types, so that no operator is compiled once for each element type.
#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include "ir/elements.h"
#include "ops/axes.h"
#include "ops/op.h"

namespace burnish {

// Calls visitor(T{}) with the one of double, uint64_t and int64_t that holds every `dtype`.
template <class Visitor>
void visit_wide(DType dtype, const Visitor& visitor) {
  if (is_float(dtype)) {
    visitor(double{});
  } else if (dtype == DType::kUint64) {
    visitor(uint64_t{});
  } else {
    visitor(int64_t{});
  }
}

// For each position in `shape`, in row-major order, the sum of its coordinates times `strides`.
Ints strided_offsets(const Shape& shape, const Ints& strides);
// Fills `to`, seen under `shape`, with the elements of `from` at `first` plus those offsets.
void copy_strided(const Tensor& from, int64_t first, const Ints& strides, const Shape& shape,
                  Tensor& to);
// Copies `count` neighbouring elements.
void copy_elements(const Tensor& from, int64_t source, Tensor& to, int64_t target, int64_t count);
// Sets every element to the only one of `value`.
void fill(const Tensor& value, Tensor& to);
// Shares the elements if they already have that shape.
Tensor broadcast_to(const Tensor& tensor, const Shape& shape);

// The first element of one of the outer * inner lines along the split's axis.
inline int64_t lane_start(const AxisSplit& split, int64_t lane) {
  return lane / split.inner * split.size * split.inner + lane % split.inner;
}

// The elements, converted to a wide type.
template <class T>
std::vector<T> load(const Tensor& tensor) {
  std::vector<T> values(tensor.size());
  Tensor view(dtype_of<T>(), tensor.shape(), values.data());
  convert(tensor, view);
  return values;
}

template <class T>
std::vector<T> load(const Tensor& tensor, const Shape& shape) {
  return load<T>(broadcast_to(tensor, shape));
}

// A vector with an element for each position along axis 1, repeated over `shape`.
inline std::vector<double> load_per_channel(const Tensor& vector, const Shape& shape) {
  Shape per_channel(shape.size() - 1, 1);
  per_channel[0] = vector.size();
  return load<double>(vector.reshaped(per_channel), shape);
}

// The way back. Integers that are too wide wrap around.
template <class T>
void store(const std::vector<T>& values, Tensor& tensor) {
  convert(Tensor(dtype_of<T>(), {std::ssize(values)}, values.data()), tensor);
}

// A value in a type whose overflow is defined.
template <class T>
auto wrapping(T value) {
  return static_cast<std::conditional_t<std::is_same_v<T, int64_t>, uint64_t, T>>(value);
}

template <class T>
T plus(T a, T b) {
  return static_cast<T>(wrapping(a) + wrapping(b));
}

template <class T>
T minus(T a, T b) {
  return static_cast<T>(wrapping(a) - wrapping(b));
}

template <class T>
T times(T a, T b) {
  return static_cast<T>(wrapping(a) * wrapping(b));
}

// Unlike std::min and std::max, these pass on a NaN from either side.
template <class T>
T least(T a, T b) {
  return a < b || a != a ? a : b;  // NOLINT(misc-redundant-expression)
}

template <class T>
T greatest(T a, T b) {
  return a > b || a != a ? a : b;  // NOLINT(misc-redundant-expression)
}

struct MatrixSizes {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
};

// c += a b, all dense: a is [rows, depth] and b is [depth, columns].
template <class T>
void multiply_add(const T* a, const T* b, T* c, MatrixSizes sizes) {
  for (int64_t i = 0; i < sizes.rows; ++i) {
    T* sums = c + i * sizes.columns;
    for (int64_t k = 0; k < sizes.depth; ++k) {
      const T factor = a[i * sizes.depth + k];
      const T* row = b + k * sizes.columns;
      for (int64_t j = 0; j < sizes.columns; ++j) sums[j] = plus(sums[j], times(factor, row[j]));
    }
  }
}

}  // namespace burnish
