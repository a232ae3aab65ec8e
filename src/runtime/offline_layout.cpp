#include "runtime/offline_layout.h"

// Compiled in, so that a deployed runtime needs no libxxhash.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace burnish {

uint64_t checksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace burnish
