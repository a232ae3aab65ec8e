// A Parcel of a GraphDef, or of a SavedModel and the shard of its checkpoint. The checkpoint's
// index is made here, with right checksums, of three more fields:
//
//   6: an entry, of a key (1) and a value (2)
//   7: in place of those, a block as it is stored, followed by the byte that tells its compression
//   8: in place of that, the whole index
#include "formats/tensorflow.h"

#include <bit>

#include "burnish/error.h"
#include "formats/protos.h"
#include "formats/tensorflow/proto.h"
#include "formats/tensorflow/text.h"
#include "formats/wire.h"
#include "fuzz/harness.h"
#include "fuzz/mutate.h"

namespace burnish::testing {
namespace {

using tensorflow::find_all;
using tensorflow::find_bytes;
using tensorflow::find_integer;

// CRC-32C, in LevelDB's scrambled form.
std::string crc_of(std::string_view bytes) {
  uint32_t crc = UINT32_MAX;
  for (const uint8_t byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82f63b78;
  }
  crc = std::rotr(~crc, 15) + 0xa282ead8;
  return {reinterpret_cast<const char*>(&crc), sizeof crc};
}

std::string entry(std::string_view key, const std::string& value) {
  return varint(0) + varint(key.size()) + varint(value.size()) + std::string(key) + value;
}

// No restarts, and no compression.
std::string plain_block(const std::string& entries) { return entries + std::string(5, '\0'); }

std::string index_of(std::string_view parcel, std::string_view shard) {
  if (const std::string_view whole = find_bytes(parcel, 8); !whole.empty())
    return std::string(whole);
  std::string entries;
  for (const std::string_view stated : find_all(parcel, 6)) {
    const std::string_view value = find_bytes(stated, 2);
    const size_t offset = std::min<uint64_t>(find_integer(value, 4), shard.size());
    const std::string crc = crc_of(shard.substr(offset, find_integer(value, 5)));
    entries +=
        entry(find_bytes(stated, 1), std::string(value) + varint(6 << 3 | Field::kFixed32) + crc);
  }
  std::string file;
  const auto append = [&](const std::string& block) {
    std::string handle = varint(file.size()) + varint(block.size() - 1);
    file += block + crc_of(block);
    return handle;
  };
  const std::string stored(find_bytes(parcel, 7));
  const std::string data = append(stored.empty() ? plain_block(entries) : stored);
  std::string footer = varint(0) + varint(0) + append(plain_block(entry("", data)));
  footer.resize(40);
  return file + footer + "\x57\xfb\x80\x8b\x24\x75\x47\xdb";
}

}  // namespace

void try_input(std::string_view bytes) {
  const Parcel parcel(bytes);
  if (parcel.weights.empty()) {
    parse_tensorflow(parcel.model, nullptr, parcel.options);
    return;
  }
  scratch().write("variables/variables.index", index_of(bytes, parcel.weights));
  scratch().write("variables/variables.data-00000-of-00001", parcel.weights);
  read_tensorflow(scratch().write("saved_model.pb", parcel.model), parcel.options);
}

std::string mutate_input(std::string_view bytes, Random& random) {
  try {
    // The binary form is read much faster, and offers more to change.
    const std::string_view text = find_bytes(bytes, 1);
    if (tensorflow::is_text_form(text) && random.chance(0.3)) {
      std::string others;
      for (std::string_view rest = bytes; !rest.empty();) {
        const std::string_view before = rest;
        if (Field::take(rest).number() != 1)
          others += before.substr(0, before.size() - rest.size());
      }
      return mutate_message(field(1, tensorflow::to_binary_form(text)) + others, random);
    }
  } catch (const Error&) {
    // It is mutated as it stands.
  }
  return mutate_message(bytes, random);
}

}  // namespace burnish::testing
