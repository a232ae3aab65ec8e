#include "ops/compute.h"

#include <cstddef>
#include <cstring>

namespace burnish {

Ints strided_offsets(const Shape& shape, const Ints& strides) {
  if (element_count(shape) == 0) return {};
  Ints offsets = {0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Ints refined;
    refined.reserve(offsets.size() * shape[axis]);
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < shape[axis]; ++i) refined.push_back(offset + i * strides[axis]);
    }
    offsets = std::move(refined);
  }
  return offsets;
}

void copy_strided(const Tensor& from, int64_t first, const Ints& strides, const Shape& shape,
                  Tensor& to) {
  if (to.size() == 0) return;
  if (shape.empty()) return copy_elements(from, first, to, 0, 1);
  // Row by row, and a whole row at once where its elements are neighbours.
  const int64_t run = strides.back() == 1 ? shape.back() : 1;
  const auto width = static_cast<int64_t>(size_of(to.dtype()));
  const auto* source = static_cast<const std::byte*>(from.data());
  auto* target = static_cast<std::byte*>(to.data());
  for (const int64_t row : strided_offsets({shape.begin(), shape.end() - 1}, strides)) {
    for (int64_t i = 0; i < shape.back(); i += run, target += run * width) {
      std::memmove(target, source + (first + row + i * strides.back()) * width, run * width);
    }
  }
}

void copy_elements(const Tensor& from, int64_t source, Tensor& to, int64_t target, int64_t count) {
  if (count == 0) return;
  const size_t width = size_of(to.dtype());
  std::memmove(static_cast<std::byte*>(to.data()) + target * width,
               static_cast<const std::byte*>(from.data()) + source * width, count * width);
}

void fill(const Tensor& value, Tensor& to) { copy_strided(value, 0, {0}, {to.size()}, to); }

Tensor broadcast_to(const Tensor& tensor, const Shape& shape) {
  if (tensor.shape() == shape) return tensor;
  Tensor result(tensor.dtype(), shape);
  copy_strided(tensor, 0, broadcast_strides(tensor.shape(), shape), shape, result);
  return result;
}

}  // namespace burnish
