// Compiled for AVX2 on x86, so it must include nothing that other files would share.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace burnish {

uint64_t checksum_with_avx2(const void* data, size_t size) { return XXH3_64bits(data, size); }

}  // namespace burnish
