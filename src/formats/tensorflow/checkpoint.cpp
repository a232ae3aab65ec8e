#include "formats/tensorflow/checkpoint.h"

#include <array>
#include <bit>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "formats/raw_tensor.h"
#include "formats/tensorflow/proto.h"
#include "formats/wire.h"

namespace burnish::tensorflow {
namespace {

constexpr std::string_view kCopyAgain = "copy or save the model again";

template <class T>
T load(std::string_view bytes) {
  T value = 0;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

// CRC-32C, eight bytes at a time, in the scrambled form that LevelDB stores.
uint32_t checksum(std::string_view bytes) {
  static constexpr auto kTables = [] {
    std::array<std::array<uint32_t, 256>, 8> tables = {};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (auto& table : tables) {
        for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0x82f63b78;
        table[byte] = crc;
      }
    }
    return tables;
  }();
  uint32_t crc = UINT32_MAX;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const uint64_t word = load<uint64_t>(bytes) ^ crc;
    crc = 0;
    for (int i = 0; i < 8; ++i) crc ^= kTables[7 - i][word >> 8 * i & 0xff];
  }
  for (const char byte : bytes) crc = crc >> 8 ^ kTables[0][(crc ^ byte) & 0xff];
  return std::rotr(~crc, 15) + 0xa282ead8;
}

std::string_view part_of(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) fail("it ends too soon");
  return bytes.substr(offset, size);
}

std::string_view take(std::string_view& bytes, uint64_t size) {
  const std::string_view front = part_of(bytes, 0, size);
  bytes.remove_prefix(size);
  return front;
}

// Snappy's format: the length, then runs of bytes that are either given or copied from further
// back.
std::string uncompress(std::string_view bytes) {
  const auto take_integer = [&](int width) {
    uint64_t value = 0;
    std::memcpy(&value, take(bytes, width).data(), width);
    return value;
  };
  const uint64_t length = take_varint(bytes);
  std::string text;
  while (!bytes.empty()) {
    const auto tag = static_cast<int>(take_integer(1));
    const int kind = tag & 3;
    const int size = (tag >> 2) + 1;
    if (kind == 0) {
      text += take(bytes, size > 60 ? take_integer(size - 60) + 1 : size);
      continue;
    }
    const uint64_t back =
        kind == 1 ? (tag >> 5 << 8) + take_integer(1) : take_integer(2 * kind - 2);
    if (back == 0 || back > text.size()) fail("a block copies what it does not have");
    for (int left = kind == 1 ? (tag >> 2 & 7) + 4 : size; left > 0; --left) {
      text += text[text.size() - back];
    }
  }
  if (text.size() != length) fail("a block has the wrong length");
  return text;
}

// Calls visit(key, value) for the entries of the block whose offset and size `handle` holds.
template <class Visit>
void for_each_entry(std::string_view file, std::string_view handle, const Visit& visit) {
  const uint64_t offset = take_varint(handle);
  std::string_view block = part_of(file, offset, take_varint(handle));
  const std::string_view trailer = part_of(file, offset + block.size(), 5);
  if (checksum({block.data(), block.size() + 1}) != load<uint32_t>(trailer.substr(1))) {
    fail("a checksum is wrong");
  }
  const std::string plain = trailer[0] == 0 ? std::string(block) : uncompress(block);
  block = plain;
  // The block ends in the places from which a search may start, and their number.
  const uint64_t restarts = load<uint32_t>(part_of(block, block.size() - 4, 4));
  block = part_of(block, 0, block.size() - 4 * (restarts + 1));
  for (std::string key; !block.empty();) {
    const uint64_t shared = take_varint(block);
    const uint64_t own = take_varint(block);
    const uint64_t size = take_varint(block);
    key = std::string(part_of(key, 0, shared)).append(take(block, own));
    visit(key, take(block, size));
  }
}

template <class Visit>
void read_table(std::string_view file, const Visit& visit) {
  constexpr size_t kFooterBytes = 48;
  constexpr uint64_t kMagic = 0xdb4775248b80fb57;
  std::string_view footer = part_of(file, file.size() - kFooterBytes, kFooterBytes);
  if (load<uint64_t>(footer.substr(kFooterBytes - sizeof kMagic)) != kMagic) {
    fail("it does not end as an index does");
  }
  // The handle of a block of filters comes first.
  take_varint(footer);
  take_varint(footer);
  for_each_entry(file, footer, [&](const std::string&, std::string_view handle) {
    for_each_entry(file, handle, visit);
  });
}

std::shared_ptr<const MappedFile> open_part(const std::string& path) {
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    fail(
        "the model's variables are missing: there is no {}; copy the whole folder, with "
        "variables/ beside saved_model.pb",
        path);
  }
  return MappedFile::open(path);
}

}  // namespace

Checkpoint::Checkpoint(const std::string& prefix)
    : files_{prefix + ".index"}, index_(open_part(files_[0])) {
  try {
    read_table(index_->bytes(),
               [&](const std::string& key, std::string_view value) { entries_[key] = value; });
  } catch (const Error& error) {
    fail("{} is truncated or damaged ({}); {}", files_[0], error.what(), kCopyAgain);
  }
  const std::string_view header = entries_[""];
  if (find_integer(header, 2) != 0) unsupported("checkpoints of big-endian machines");
  for (int64_t shard = 0, count = find_integer(header, 1); shard < count; ++shard) {
    files_.push_back(cat("{}.data-{:05}-of-{:05}", prefix, shard, count));
    shards_.push_back(open_part(files_.back()));
  }
}

Tensor Checkpoint::read(std::string_view key) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) {
    fail("{} lacks '{}'; the variables are those of another model, so {}", files_[0], key,
         kCopyAgain);
  }
  const std::string_view entry = found->second;
  if (!find_all(entry, 7).empty()) unsupported("variables that are saved in slices");
  const DType dtype = element_type(find_integer(entry, 1));
  const auto shard = static_cast<size_t>(find_integer(entry, 3));
  if (shard >= shards_.size()) fail("{} is damaged; {}", files_[0], kCopyAgain);
  std::string_view bytes = shards_[shard]->bytes();
  bytes.remove_prefix(std::min<uint64_t>(find_integer(entry, 4), bytes.size()));
  bytes = bytes.substr(0, find_integer(entry, 5));
  uint32_t stored = 0;
  for_each_field(entry, [&](const Field& field) {
    if (field.number() == 6) stored = std::bit_cast<uint32_t>(field.real());
  });
  if (checksum(bytes) != stored) {
    fail("{} is truncated or damaged, or belongs to another model; {}", files_[shard + 1],
         kCopyAgain);
  }
  return tensor_from_bytes(dtype, parse_shape(find_bytes(entry, 2)).value_or(Shape()), bytes,
                           shards_[shard]);
}

int64_t Checkpoint::file_bytes() const {
  int64_t total = std::ssize(index_->bytes());
  for (const auto& shard : shards_) total += std::ssize(shard->bytes());
  return total;
}

}  // namespace burnish::tensorflow
