#include "optimize/words.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/format.h"

namespace burnish {
namespace {

// The length of the character that `text` starts with, or 0 if it is a control or is malformed.
size_t visible_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;

  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  // Below these lie overlong forms, and the C1 controls.
  constexpr uint32_t kLowest[] = {0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= kLowest[length - 2] && code <= 0x10ffff && !surrogate ? length : 0;
}

std::string escape(std::string_view text, bool keep_lines) {
  std::string result;
  while (!text.empty()) {
    const size_t length = keep_lines && text[0] == '\n' ? 1 : visible_length(text);
    if (length == 0) result += cat("\\x{:02x}", static_cast<uint8_t>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

}  // namespace

std::string count_of(int64_t count, std::string_view noun) {
  return cat("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string milliseconds(double ms) {
  const int leading_zeros = ms > 0 && ms < 1 ? -static_cast<int>(std::floor(std::log10(ms))) : 0;
  return cat("{:.{}f} ms", ms, 2 + leading_zeros);
}

std::string percent(double share) { return cat("{:.1f}%", 100 * share); }

std::string byte_count(int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 1e9) return cat("{:.2f} GB", size / 1e9);
  if (size >= 1e6) return cat("{:.1f} MB", size / 1e6);
  if (size >= 1e3) return cat("{:.1f} kB", size / 1e3);
  return count_of(bytes, "byte");
}

std::string visible(std::string_view text) { return escape(text, false); }
std::string visible_lines(std::string_view text) { return escape(text, true); }

}  // namespace burnish
