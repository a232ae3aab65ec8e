#include "runtime/arena.h"

#include <algorithm>
#include <vector>

#include "base/math.h"
#include "base/memory.h"

namespace burnish {

size_t ArenaLayout::allocate(size_t bytes) {
  if (bytes == 0) return 0;
  bytes = round_up(bytes, kAlignment);
  in_use_ += bytes;
  // A hole at the very end can grow to any size.
  const auto hole = std::ranges::find_if(holes_, [&](const auto& range) {
    return range.second - range.first >= bytes || range.second == size_;
  });
  size_t offset = size_;
  if (hole != holes_.end()) {
    offset = hole->first;
    if (offset + bytes < hole->second) holes_.emplace(offset + bytes, hole->second);
    holes_.erase(hole);
  }
  size_ = std::max(size_, offset + bytes);
  return offset;
}

void ArenaLayout::release(size_t offset, size_t bytes) {
  if (bytes == 0) return;
  size_t end = offset + round_up(bytes, kAlignment);
  in_use_ -= end - offset;
  if (const auto after = holes_.extract(end)) end = after.mapped();
  const auto next = holes_.lower_bound(offset);
  if (next != holes_.begin() && std::prev(next)->second == offset) offset = std::prev(next)->first;
  holes_[offset] = end;
}

size_t pack_tightly(std::span<Lifetime> buffers) {
  std::vector<Lifetime*> by_size;
  for (Lifetime& buffer : buffers) by_size.push_back(&buffer);
  std::ranges::stable_sort(by_size, std::greater(), &Lifetime::bytes);

  const auto end_of = [](const Lifetime& buffer) -> size_t {
    return buffer.offset + round_up(buffer.bytes, kAlignment);
  };
  std::vector<const Lifetime*> placed;  // By offset.
  size_t size = 0;
  for (Lifetime* buffer : by_size) {
    buffer->offset = 0;
    for (const Lifetime* other : placed) {
      if (other->last < buffer->first || buffer->last < other->first) continue;
      if (end_of(*buffer) <= other->offset) break;
      buffer->offset = std::max(buffer->offset, end_of(*other));
    }
    placed.insert(std::ranges::upper_bound(placed, buffer->offset, {}, &Lifetime::offset), buffer);
    size = std::max(size, end_of(*buffer));
  }
  return size;
}

}  // namespace burnish
