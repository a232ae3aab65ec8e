#include "formats/wire.h"

#include <bit>
#include <cstring>
#include <protozero/varint.hpp>

#include "base/error.h"

namespace burnish {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are copied as they are stored");

constexpr uint64_t kMaxFieldNumber = (1 << 29) - 1;
constexpr uint64_t kMaxFieldBytes = (uint64_t{1} << 32) - 1;

size_t width_of(Field::Wire wire) { return wire == Field::kFixed32 ? 4 : 8; }

// Leaves `message` at the start of the payload.
uint64_t payload_size(std::string_view& message, uint64_t wire) {
  if (wire == Field::kBytes) return take_varint(message);
  if (wire == Field::kFixed32 || wire == Field::kFixed64) {
    return width_of(static_cast<Field::Wire>(wire));
  }
  if (wire != Field::kVarint) fail("a field has the unknown wire type {}", wire);
  std::string_view rest = message;
  take_varint(rest);
  return message.size() - rest.size();
}

}  // namespace

uint64_t take_varint(std::string_view& bytes) {
  const char* cursor = bytes.data();
  try {
    const uint64_t value = protozero::decode_varint(&cursor, bytes.data() + bytes.size());
    bytes.remove_prefix(cursor - bytes.data());
    return value;
  } catch (const protozero::exception&) {
    fail("a number does not end");
  }
}

bool is_utf8(std::string_view text) {
  // The least code point that needs each length: longer spellings are invalid.
  constexpr uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  for (size_t at = 0; at < text.size();) {
    const auto first = static_cast<uint8_t>(text[at++]);
    const int length = std::countl_one(first);
    if (length == 0) continue;
    if (length == 1 || length > 4 || at + length - 1 > text.size()) return false;
    uint32_t code = first & 0x7f >> length;
    for (int i = 1; i < length; ++i) {
      const auto next = static_cast<uint8_t>(text[at++]);
      if (std::countl_one(next) != 1) return false;
      code = code << 6 | (next & 0x3f);
    }
    if (code < kLeast[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return false;
  }
  return true;
}

Field Field::take(std::string_view& message) {
  const uint64_t key = take_varint(message);
  const uint64_t number = key >> 3;
  if (number == 0 || number > kMaxFieldNumber) fail("a field has the invalid number {}", number);
  const uint64_t size = payload_size(message, key & 7);
  if (size > message.size()) {
    fail("a field of {} bytes ends after {}", size, message.size());
  }
  if (size > kMaxFieldBytes) {
    unsupported("a protobuf field holds 4 GiB or more; save the weights as external data");
  }
  Field field;
  field.number_ = number;
  field.wire_ = static_cast<Wire>(key & 7);
  field.payload_ = message.substr(0, size);
  message.remove_prefix(size);
  return field;
}

void Field::expect(Wire wire) const {
  if (wire_ != wire) {
    fail("field {} has wire type {} instead of {}", number_, int{wire_}, int{wire});
  }
}

int64_t Field::integer() const {
  expect(kVarint);
  std::string_view rest = payload_;
  return static_cast<int64_t>(take_varint(rest));
}

float Field::real() const {
  expect(kFixed32);
  float value = 0;
  std::memcpy(&value, payload_.data(), sizeof value);
  return value;
}

std::string_view Field::bytes() const {
  expect(kBytes);
  return payload_;
}

std::string_view Field::text() const {
  if (!is_utf8(bytes())) fail("a name is not valid UTF-8");
  return payload_;
}

void Field::append_integers(std::vector<int64_t>& values) const {
  if (wire_ != kBytes) expect(kVarint);
  for (std::string_view rest = payload_; !rest.empty();) {
    values.push_back(static_cast<int64_t>(take_varint(rest)));
  }
}

std::string_view Field::fixed_elements(Wire element) const {
  if (wire_ != kBytes) expect(element);
  if (payload_.size() % width_of(element) != 0) fail("a list of floats ends inside one");
  return payload_;
}

}  // namespace burnish
