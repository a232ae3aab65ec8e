// The memory behind one of a region's results. A decoder holds on to its last cache while it asks
// for a slightly larger one, and fresh pages for each would cost as much as filling them. So two
// blocks take turns, and one that has to grow gets room to grow further.
#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "burnish/tensor.h"

namespace burnish {

// What to allocate once `had` bytes are not the `needed` ones.
constexpr size_t with_room(size_t had, size_t needed) {
  return had > 0 && needed > had && needed < 2 * had ? needed + needed / 4 : needed;
}

class Recycler {
 public:
  // Makes `slot` a tensor that nobody else holds, with undefined elements.
  void provide(Tensor& slot, DType dtype, const Shape& shape);

 private:
  struct Block {
    std::shared_ptr<std::byte> memory;
    size_t bytes = 0;
  };

  // The first is the one that was provided last.
  std::array<Block, 2> blocks_;
};

}  // namespace burnish
