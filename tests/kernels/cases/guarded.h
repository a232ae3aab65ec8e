// Memory that shows up a kernel's stray reads and writes.
#pragma once

#include <cstddef>
#include <span>

namespace burnish::testing {

// A block between two pages that cannot be touched, and flush against one of them. Every aligned
// float in and around it starts as a NaN.
class Guarded {
 public:
  enum Side { kFront, kBack };

  Guarded(size_t bytes, Side side);
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded();

  std::byte* data() const { return block_.data(); }
  // Copies in the block's contents, and forbids any further writes.
  void freeze(const void* contents);
  // Whether the memory between the block and the other guard is as it started.
  bool margin_intact() const;

 private:
  std::span<std::byte> pages_;
  std::span<std::byte> block_;
};

}  // namespace burnish::testing
