// Lays out a plan's buffers in one block of memory.
#pragma once

#include <cstddef>
#include <map>
#include <span>

namespace burnish {

// Always reuses the lowest hole that fits, which keeps a run inside a small and warm part of the
// block. Offsets are aligned to cache lines.
class ArenaLayout {
 public:
  size_t allocate(size_t bytes);
  void release(size_t offset, size_t bytes);
  // The high-water mark.
  size_t size() const { return size_; }
  size_t in_use() const { return in_use_; }

 private:
  std::map<size_t, size_t> holes_;  // From begin to end. No two touch.
  size_t size_ = 0;
  size_t in_use_ = 0;
};

// A buffer that is in use from one step to another, both included.
struct Lifetime {
  size_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
  size_t offset = 0;
};

// Sets the offsets, and gives the block's size. The largest are placed first, which mostly wastes
// nothing where ArenaLayout leaves holes, but takes time in the square of their number.
size_t pack_tightly(std::span<Lifetime> buffers);

}  // namespace burnish
