// Memory for tensors, arenas and packed weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

namespace burnish {

// A cache line, which is also the widest vector.
constexpr size_t kAlignment = 64;
constexpr size_t kHugePage = size_t{2} << 20;

// Zeroed and aligned. Large blocks ask for huge pages, which spares the kernels most TLB misses.
// Throws Error when the machine cannot provide the block.
std::shared_ptr<std::byte> allocate(size_t bytes);

// Throws as allocate() would if no such block could ever be had.
void expect_allocatable(size_t bytes);

// Gives out blocks that will be freed together, side by side on huge pages. Blocks that are too
// small for such a page each would otherwise cost a fault, and a TLB entry, for every 4 KiB.
class Slab {
 public:
  // As the free function, from any thread. A block may outlive the slab, and keeps its neighbours'
  // memory.
  std::shared_ptr<std::byte> allocate(size_t bytes);

 private:
  std::mutex mutex_;
  std::shared_ptr<std::byte> pages_;
  size_t used_ = 0;
};

// What this thread has allocated, less what it has freed. Only a difference means anything.
int64_t allocation_balance();

template <class T>
std::shared_ptr<T> allocate_array(size_t count) {
  return std::reinterpret_pointer_cast<T>(allocate(count * sizeof(T)));
}

}  // namespace burnish
