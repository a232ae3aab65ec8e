#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/fuzzing.h"
#include "base/math.h"

namespace burnish {
namespace {

// A sanitizer watches only the heap.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kIsSanitized = true;
#else
constexpr bool kIsSanitized = kIsFuzzing;
#endif

thread_local int64_t balance = 0;

[[noreturn]] void out_of_memory(size_t bytes) {
  fail("out of memory: cannot allocate {:.1f} MiB; use smaller inputs", bytes / 1048576.0);
}

std::shared_ptr<std::byte> allocate_small(size_t bytes) {
  void* block = nullptr;
  if (posix_memalign(&block, kAlignment, bytes == 0 ? 1 : bytes) != 0) out_of_memory(bytes);
  std::memset(block, 0, bytes);
  balance += static_cast<int64_t>(bytes);
  return {static_cast<std::byte*>(block), [=](std::byte* start) {
            balance -= static_cast<int64_t>(bytes);
            std::free(start);
          }};
}

// Pages take memory only once they are touched.
std::shared_ptr<std::byte> map_huge_pages(size_t bytes) {
  const size_t length = bytes + kHugePage;
  void* mapping = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) out_of_memory(bytes);
  const auto address = static_cast<int64_t>(reinterpret_cast<uintptr_t>(mapping));
  std::byte* start = static_cast<std::byte*>(mapping) + (round_up(address, kHugePage) - address);
  madvise(start, bytes, MADV_HUGEPAGE);
  return {start, [=](std::byte*) { munmap(mapping, length); }};
}

// A part of `pages`, which counts in the balance while it lives.
std::shared_ptr<std::byte> cut(std::shared_ptr<std::byte> pages, size_t offset, size_t bytes) {
  balance += static_cast<int64_t>(bytes);
  std::byte* start = pages.get() + offset;
  return {start, [bytes, pages = std::move(pages)](std::byte*) {
            balance -= static_cast<int64_t>(bytes);
          }};
}

}  // namespace

int64_t allocation_balance() { return balance; }

void expect_allocatable(size_t bytes) {
  // The system would grant more than it has, and kill the process when the pages are touched.
  static const size_t kMost =
      kIsFuzzing ? 8 * kHugePage : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (bytes > kMost) out_of_memory(bytes);
}

std::shared_ptr<std::byte> allocate(size_t bytes) {
  expect_allocatable(bytes);
  const size_t most_on_heap = kIsSanitized ? 512 * kHugePage : kHugePage;
  return bytes < most_on_heap ? allocate_small(bytes) : cut(map_huge_pages(bytes), 0, bytes);
}

std::shared_ptr<std::byte> Slab::allocate(size_t bytes) {
  constexpr size_t kStretch = 32 * kHugePage;
  if (kIsSanitized || bytes > kStretch) return burnish::allocate(bytes);
  const std::scoped_lock lock(mutex_);
  if (!pages_ || used_ + bytes > kStretch) {
    pages_ = map_huge_pages(kStretch);
    used_ = 0;
  }
  return cut(pages_, std::exchange(used_, round_up(used_ + bytes, kAlignment)), bytes);
}

}  // namespace burnish
