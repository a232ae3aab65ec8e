#include "service/support/text.h"

#include <charconv>

namespace burnish::service {

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start <= text.size(); start += parts.back().size() + 1) {
    parts.push_back(split_once(text.substr(start), separator).first);
  }
  return parts;
}

std::pair<std::string_view, std::string_view> split_once(std::string_view text, char separator) {
  const size_t at = text.find(separator);
  if (at == std::string_view::npos) return {text, ""};
  return {text.substr(0, at), text.substr(at + 1)};
}

std::optional<int64_t> whole_number(std::string_view text) {
  int64_t number = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  if (error != std::errc() || end != last || text.starts_with('-')) return std::nullopt;
  return number;
}

}  // namespace burnish::service
