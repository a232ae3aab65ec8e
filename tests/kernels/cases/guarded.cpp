#include "cases/guarded.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>

#include "base/error.h"
#include "base/math.h"

namespace burnish::testing {
namespace {

// A NaN, and an integer that no case expects.
constexpr std::byte kPoison[] = {std::byte{0xa5}, std::byte{0xa5}, std::byte{0xc5},
                                 std::byte{0x7f}};

int64_t page_size() { return sysconf(_SC_PAGESIZE); }

}  // namespace

Guarded::Guarded(size_t bytes, Side side) {
  const size_t size = round_up(static_cast<int64_t>(bytes), page_size());
  void* mapping =
      mmap(nullptr, size + 2 * page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  BURNISH_CHECK(mapping != MAP_FAILED);
  pages_ = {static_cast<std::byte*>(mapping) + page_size(), size};
  block_ = side == kFront ? pages_.first(bytes) : pages_.last(bytes);
  // QEMU refuses a size of 0.
  BURNISH_CHECK(size == 0 || mprotect(pages_.data(), size, PROT_READ | PROT_WRITE) == 0);
  for (size_t at = 0; at < size; at += sizeof(kPoison)) {
    std::memcpy(&pages_[at], kPoison, sizeof(kPoison));
  }
}

Guarded::~Guarded() { munmap(pages_.data() - page_size(), pages_.size() + 2 * page_size()); }

void Guarded::freeze(const void* contents) {
  std::memcpy(block_.data(), contents, block_.size());
  BURNISH_CHECK(mprotect(pages_.data(), pages_.size(), PROT_READ) == 0);
}

bool Guarded::margin_intact() const {
  const size_t begin = block_.data() == pages_.data() ? block_.size() : 0;
  for (size_t at = begin; at < begin + pages_.size() - block_.size(); ++at) {
    if (pages_[at] != kPoison[at % sizeof(kPoison)]) return false;
  }
  return true;
}

}  // namespace burnish::testing
