// Copying between two strided views, whatever the element type. Transposing, slicing, repeating,
// joining and padding are all one or a few of these.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/nest.h"
#include "kernels/simd/transpose.h"

namespace burnish {

// Where a tensor holds the elements of some shape. Strides may be zero or negative.
struct View {
  Ints strides;
  int64_t start = 0;
};

class StridedCopy {
 public:
  StridedCopy(const Shape& shape, const View& from, const View& to, DType dtype, Isa isa);

  // In floats copied.
  int64_t work() const;
  // Copies part `index` of `parts`.
  void run(const std::byte* from, std::byte* to, int64_t parts, int64_t index) const;

 private:
  void copy_block(const std::byte* from, std::byte* to, const Nest::Block& block) const;

  Nest nest_;
  int64_t from_start_;
  int64_t to_start_;
  int64_t element_size_;
  TransposeFn transpose_ = nullptr;  // Set if the blocks are matrices to transpose.
};

// Writes `count` copies of an element of `size` bytes.
void fill_elements(const std::byte* element, int64_t size, std::byte* to, int64_t count);

}  // namespace burnish
