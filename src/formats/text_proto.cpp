// What the values of a parsed text mean.
#include "formats/text_proto.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/error.h"

namespace burnish {
namespace {

[[noreturn]] void refuse(const TextField& field, std::string_view wanted) {
  constexpr size_t kMaxShown = 40;
  const std::string found = field.kind == TextField::kMessage  ? "a block"
                            : field.kind == TextField::kString ? "in quotes"
                                                               : field.text.substr(0, kMaxShown);
  fail("{}: '{}' is {}, but must be {}", field.place(), field.name, found, wanted);
}

template <class T, class... Format>
std::errc parse_whole(std::string_view text, T& value, Format... format) {
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value, format...);
  return end == last ? error : std::errc::invalid_argument;
}

// Decimal, hexadecimal or octal, as in C.
std::optional<int64_t> parse_integer(std::string_view text) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  const int base = is_hex ? 16 : text.starts_with('0') ? 8 : 10;
  uint64_t size = 0;
  if (parse_whole(text.substr(is_hex ? 2 : 0), size, base) != std::errc()) return std::nullopt;
  if (size > uint64_t{INT64_MAX} + (is_negative ? 1 : 0)) return std::nullopt;
  return static_cast<int64_t>(is_negative ? 0 - size : size);
}

std::optional<double> parse_real(std::string_view text) {
  const bool has_suffix = text.size() > 1 && (text.back() | 0x20) == 'f' &&
                          std::isalpha(static_cast<uint8_t>(text[text.size() - 2])) == 0;
  text.remove_suffix(has_suffix ? 1 : 0);
  double value = 0;
  const std::errc error = parse_whole(text, value);
  if (error == std::errc::result_out_of_range) {
    const double limit = text.find('-', 1) == std::string_view::npos ? HUGE_VAL : 0;
    return text.starts_with('-') ? -limit : limit;
  }
  return error == std::errc() ? std::optional(value) : std::nullopt;
}

}  // namespace

template <>
int64_t TextField::as() const {
  const std::optional<int64_t> value = kind == kWord ? parse_integer(text) : std::nullopt;
  if (!value) refuse(*this, "a whole number of at most 64 bits");
  return *value;
}

template <>
double TextField::as() const {
  const std::optional<double> value = kind == kWord ? parse_real(text) : std::nullopt;
  if (!value) refuse(*this, "a number");
  return *value;
}

template <>
bool TextField::as() const {
  if (kind == kWord) {
    const std::optional<int64_t> number = parse_integer(text);
    if (text == "true" || text == "True" || text == "t" || number == 1) return true;
    if (text == "false" || text == "False" || text == "f" || number == 0) return false;
  }
  refuse(*this, "true or false");
}

template <>
std::string TextField::as() const {
  if (kind != kString) refuse(*this, "a string in quotes");
  return text;
}

size_t TextField::as_enum(std::span<const std::string_view> names) const {
  if (kind == kWord) {
    const int64_t index =
        parse_integer(text).value_or(std::ranges::find(names, text) - names.begin());
    if (index >= 0 && index < std::ssize(names) && !names[index].empty()) return index;
  }
  std::vector<std::string_view> known(names.begin(), names.end());
  std::erase(known, "");
  refuse(*this, "one of " + join(known, ", "));
}

std::vector<const TextField*> TextField::all(std::string_view field) const {
  if (kind != kMessage) refuse(*this, "a block in braces");
  std::vector<const TextField*> found;
  for (const TextField& one : fields) {
    if (one.name == field) found.push_back(&one);
  }
  return found;
}

const TextField* TextField::find(std::string_view field) const {
  const std::vector<const TextField*> found = all(field);
  if (found.size() > 1) {
    fail("{}: '{}' was already given on line {}; keep one", found[1]->place(), field,
         found[0]->line);
  }
  return found.empty() ? nullptr : found[0];
}

const TextField& TextField::message(std::string_view field) const {
  static const TextField empty;
  const TextField* found = find(field);
  if (found && found->kind != kMessage) refuse(*found, "a block in braces");
  return found ? *found : empty;
}

std::string TextField::place() const { return cat("line {}, column {}", line, column); }

}  // namespace burnish
