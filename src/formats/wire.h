// The protobuf wire format, checked. protozero trusts its caller about wire types and misreads
// lengths from 4 GiB, so every field passes through here. All faults are thrown as Error.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace burnish {

// Takes a number off the front of `bytes`.
uint64_t take_varint(std::string_view& bytes);

bool is_utf8(std::string_view text);

// One field of a message. Each accessor throws if the wire type does not fit it.
class Field {
 public:
  enum Wire : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

  // Takes the first field off `message`.
  static Field take(std::string_view& message);

  uint32_t number() const { return number_; }
  Wire wire() const { return wire_; }

  int64_t integer() const;
  float real() const;
  // A string of any bytes, or a message.
  std::string_view bytes() const;
  // A string that must be UTF-8, since it may end up in a message, a report or Python.
  std::string_view text() const;

  // A repeated field may be packed or not, and may come in several parts.
  void append_integers(std::vector<int64_t>& values) const;
  // The bytes of one or more numbers of wire type `element`, which is kFixed32 or kFixed64.
  std::string_view fixed_elements(Wire element) const;

 private:
  void expect(Wire wire) const;

  uint32_t number_ = 0;
  Wire wire_ = kVarint;
  std::string_view payload_;
};

template <class Visit>
void for_each_field(std::string_view message, const Visit& visit) {
  while (!message.empty()) visit(Field::take(message));
}

}  // namespace burnish
