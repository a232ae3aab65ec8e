// Protobuf's text format, read without a schema:
//
//   const TextField net = parse_text_proto("layer { name: 'conv1' pad: [1, 2] }");
//   net.message("layer").list<int64_t>("pad");
//
// What a value means is settled when it is asked for. Every error starts with a line and column.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace burnish {

constexpr int kMaxTextNesting = 100;

// A field and its value. A list in brackets becomes a field for each item.
struct TextField {
  // A word is a number, a bool or the name of an enumerator.
  enum Kind : uint8_t { kMessage, kString, kWord };

  std::string name;
  Kind kind = kMessage;
  std::string text;               // A string without its escapes, or a word.
  std::vector<TextField> fields;  // Of a message, in the file's order.
  int line = 1;
  int column = 1;

  // T is int64_t, double, bool or std::string, which may hold any bytes.
  template <class T>
  T as() const;
  // The place in `names` of an enumerator, given by its name or its number.
  size_t as_enum(std::span<const std::string_view> names) const;

  // The rest is for messages.
  std::vector<const TextField*> all(std::string_view field) const;
  bool has(std::string_view field) const { return !all(field).empty(); }
  // For a field that may not repeat. Null if it is absent.
  const TextField* find(std::string_view field) const;
  // Empty if it is absent.
  const TextField& message(std::string_view field) const;

  template <class T>
  std::optional<T> get(std::string_view field) const {
    const TextField* found = find(field);
    return found ? std::optional(found->as<T>()) : std::nullopt;
  }
  template <class T>
  T get(std::string_view field, std::type_identity_t<T> fallback) const {
    return get<T>(field).value_or(fallback);
  }
  template <class T>
  std::vector<T> list(std::string_view field) const {
    std::vector<T> values;
    for (const TextField* item : all(field)) values.push_back(item->as<T>());
    return values;
  }

  // "line 3, column 5"
  std::string place() const;
};

template <>
int64_t TextField::as() const;
template <>
double TextField::as() const;
template <>
bool TextField::as() const;
template <>
std::string TextField::as() const;

// The whole text, as a message. It may be UTF-8 or UTF-16, with any line ends, and may have the odd
// spaces and quotes that pasting from a web page leaves.
TextField parse_text_proto(std::string_view bytes);

}  // namespace burnish
