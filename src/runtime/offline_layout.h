// What the offline model's writer and reader agree on, beside the schema in offline_model.fbs:
//
//   OfflineHeader | description (a FlatBuffer) | data section (blocks, each aligned)
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

namespace burnish {

static_assert(std::endian::native == std::endian::little, "weights are used as they are stored");

// No text file starts so, and a transfer that strips the eighth bit shows at once.
constexpr std::array<char, 8> kOfflineMagic = {'\x89', 'B', 'U', 'R', 'N', 'I', 'S', 'H'};

struct OfflineHeader {
  std::array<char, 8> magic = kOfflineMagic;
  uint32_t version = 0;
  uint32_t description_size = 0;
  uint64_t description_checksum = 0;
};
static_assert(sizeof(OfflineHeader) == 24);

// The first multiple of 64 from `offset` on: where the data section, and each block in it, starts.
constexpr uint64_t block_start(uint64_t offset) { return (offset + 63) / 64 * 64; }

// XXH3, 64 bits.
uint64_t checksum(std::string_view bytes);

}  // namespace burnish
