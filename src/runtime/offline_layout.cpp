#include "runtime/offline_layout.h"

#include "base/cpu.h"

// Compiled in, so that a deployed runtime needs no libxxhash.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace burnish {

// The same sum, half as fast again. Opening a model reads all its weights for this.
uint64_t checksum_with_avx2(const void* data, size_t size);

uint64_t checksum(std::string_view bytes) {
  static const bool has_avx2 = active_isa() >= Isa::kAvx2;
  return (has_avx2 ? checksum_with_avx2 : XXH3_64bits)(bytes.data(), bytes.size());
}

}  // namespace burnish
