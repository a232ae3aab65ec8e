// Counts calls of operator new, by replacing it. So only one file in a program may include this.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>

namespace burnish::testing {
inline std::atomic<int64_t> allocations;
}  // namespace burnish::testing

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++burnish::testing::allocations;
  return std::malloc(size);
}
void* operator new(size_t size) {
  if (void* block = operator new(size, std::nothrow)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { std::free(block); }
