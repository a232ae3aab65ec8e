#include "runtime/recycler.h"

#include <utility>

#include "base/memory.h"

namespace burnish {
namespace {

// Another thread may just have let go of the block. use_count() alone would not order its last
// reads before our writes, as dropping a copy does.
int64_t holders_of(const std::shared_ptr<std::byte>& block) {
  return block ? std::shared_ptr<std::byte>(block).use_count() - 1 : 0;
}

}  // namespace

void Recycler::provide(Tensor& slot, DType dtype, const Shape& shape) {
  auto& [block, spare] = blocks_;
  const bool in_slot = block.memory && slot.owner() == block.memory;
  const bool is_free = holders_of(block.memory) <= (in_slot ? 2 : 1);
  if (in_slot && is_free && slot.shape() == shape) return;
  if (!is_free) std::swap(block, spare);

  const size_t bytes = element_count(shape) * size_of(dtype);
  const bool is_held = !is_free && holders_of(block.memory) > 1;
  // A caller may keep the result, and with it the whole block.
  const bool fits = block.memory && bytes <= block.bytes && block.bytes <= 2 * bytes;
  if (is_held || !fits) {
    const size_t size = is_held ? bytes : with_room(block.bytes, bytes);
    block = {allocate(size), size};
  }
  slot = Tensor(dtype, shape, block.memory.get(), block.memory);
}

}  // namespace burnish
