#include "formats/shapes/scanner.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"

namespace burnish {
namespace {

// Far beyond any tensor, and far from overflow.
constexpr int64_t kLargestSize = int64_t{1} << 40;

// The same stand-ins as in NFKC, and those that input methods and word processors put in.
char32_t plain_form(char32_t code) {
  constexpr std::u32string_view kSpaces = U"\t\v\f\u00a0\u202f\u205f\u2060\u3000\ufeff";
  constexpr std::u32string_view kLookalikes = U"×✕✖⨯∗【】〔〕、。〜−–∶";
  constexpr std::string_view kMeanings = "*****[][],.~--:";
  static_assert(kLookalikes.size() == kMeanings.size());

  if (code >= U'！' && code <= U'～') return code - U'！' + '!';
  if (kSpaces.find(code) != std::u32string::npos || (code >= 0x2000 && code <= 0x200f)) return ' ';
  const size_t index = kLookalikes.find(code);
  return index == std::u32string::npos ? code : kMeanings[index];
}

std::u32string decode_utf16(std::string_view bytes, bool big_endian) {
  std::u32string text;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const char32_t unit = static_cast<uint8_t>(bytes[big_endian ? i : i + 1]) << 8 |
                          static_cast<uint8_t>(bytes[big_endian ? i + 1 : i]);
    if (unit >> 10 == 0x37 && !text.empty() && text.back() >> 10 == 0x36) {
      text.back() = 0x10000 + ((text.back() & 0x3ff) << 10 | (unit & 0x3ff));
    } else {
      text += unit;
    }
  }
  return text;
}

std::u32string decode_utf8(std::string_view bytes) {
  const auto continues = [](char byte) { return (byte & 0xc0) == 0x80; };
  std::u32string text;
  while (!bytes.empty()) {
    const auto lead = static_cast<uint8_t>(bytes[0]);
    size_t length = std::countl_one(lead);
    if (length < 2 || length > 4 || length > bytes.size() ||
        !std::ranges::all_of(bytes.substr(1, length - 1), continues)) {
      length = 1;
    }
    char32_t code = length == 1 ? lead : lead & (0x7fU >> length);
    for (const char byte : bytes.substr(1, length - 1)) code = code << 6 | (byte & 0x3f);
    text += code;
    bytes.remove_prefix(length);
  }
  return text;
}

bool is_digit(char32_t code) { return code >= '0' && code <= '9'; }

char32_t lower(char32_t code) { return code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code; }

}  // namespace

std::string encode_utf8(std::u32string_view text) {
  constexpr uint8_t kLeads[] = {0, 0xc0, 0xe0, 0xf0};
  std::string bytes;
  for (const char32_t code : text) {
    int rest = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    bytes += static_cast<char>(kLeads[rest] | code >> (6 * rest));
    while (rest-- > 0) bytes += static_cast<char>(0x80 | (code >> (6 * rest) & 0x3f));
  }
  return bytes;
}

bool is_utf16(std::string_view bytes) {
  return bytes.starts_with("\xfe\xff") || bytes.starts_with("\xff\xfe") ||
         (bytes.size() > 1 && (bytes[0] == 0 || bytes[1] == 0));
}

std::u32string decode_text(std::string_view bytes) {
  const bool big = bytes.starts_with("\xfe\xff") || bytes.starts_with('\0');
  std::u32string text = is_utf16(bytes) ? decode_utf16(bytes, big) : decode_utf8(bytes);
  if (text.starts_with(U'\ufeff')) text.erase(0, 1);
  return text;
}

std::vector<std::u32string_view> split_lines(std::u32string_view text) {
  std::vector<std::u32string_view> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(U"\r\n\u2028\u2029"), text.size());
    lines.push_back(text.substr(0, end));
    text.remove_prefix(end);
    if (!text.empty()) text.remove_prefix(text.starts_with(U"\r\n") ? 2 : 1);
  }
  return lines;
}

std::string plain_spelling(std::string_view name) {
  std::u32string text = decode_utf8(name);
  std::ranges::transform(text, text.begin(), plain_form);
  std::erase(text, ' ');
  return encode_utf8(text);
}

Scanner::Scanner(std::u32string_view line, std::string place)
    : line_(line), plain_(line), place_(std::move(place)) {
  std::ranges::transform(plain_, plain_.begin(), plain_form);
}

size_t Scanner::position() {
  while (current() == ' ') ++next_;
  return next_;
}

bool Scanner::sees(char symbol) {
  return !at_end() && lower(current()) == static_cast<char32_t>(symbol);
}

bool Scanner::accept(char symbol) {
  if (!sees(symbol)) return false;
  ++next_;
  return true;
}

void Scanner::expect(char symbol, std::string_view wanted) {
  if (!accept(symbol)) fail_expecting(wanted);
}

void Scanner::expect_end(std::string_view wanted) {
  if (!at_end()) fail_expecting(wanted);
}

int64_t Scanner::size() {
  const size_t start = position();
  if (!is_digit(current())) fail_expecting("a size, such as 224");
  int64_t value = 0;
  for (; is_digit(current()); ++next_) {
    value = value * 10 + (current() - '0');
    if (value > kLargestSize) fail_at(start, "this size is too large for any tensor");
  }
  return value;
}

std::string Scanner::word() {
  std::string word;
  for (position();; ++next_) {
    const char32_t code = lower(current());
    if (!is_digit(code) && code != '_' && (code < 'a' || code > 'z')) return word;
    word += static_cast<char>(code);
  }
}

size_t Scanner::find_stop(char stop) const {
  return std::min(plain_.find(stop, next_), plain_.size());
}

std::string Scanner::take_text(size_t end) {
  const size_t start = position();
  next_ = end;
  while (end > start && plain_[end - 1] == ' ') --end;
  return encode_utf8(line_.substr(start, end - start));
}

std::string Scanner::text_until(char stop) { return take_text(find_stop(stop)); }

std::string Scanner::name_until(char stop, std::string_view form) {
  const size_t start = position();
  const size_t colon = plain_.rfind(':', find_stop(stop));
  if (colon == std::u32string::npos || colon <= start) {
    fail_at(start, cat("expected a name and a colon, as in {}", form));
  }
  std::string name = take_text(colon);
  ++next_;
  return name;
}

void Scanner::fail_at(size_t position, std::string_view message) const {
  fail("{}, column {}: {}", place_, position + 1, message);
}

void Scanner::fail_expecting(std::string_view wanted) {
  const size_t at = position();
  std::string found = "nothing more";
  if (!at_end()) {
    found = line_[at] < ' ' ? cat("the control character {}", static_cast<int>(line_[at]))
                            : cat("'{}'", encode_utf8(line_.substr(at, 1)));
  }
  fail_at(at, cat("expected {}, but found {}", wanted, found));
}

}  // namespace burnish
