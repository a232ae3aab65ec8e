#include "service/http/url.h"

#include <cctype>
#include <charconv>

#include "base/error.h"
#include "base/text.h"
#include "optimize/words.h"
#include "service/support/text.h"

namespace burnish::service::http {

Url Url::parse(std::string_view text) {
  constexpr std::string_view kScheme = "http://";
  constexpr int64_t kLastPort = 65535;
  std::string_view rest = trimmed(text);
  if (lowercase(rest).starts_with(kScheme)) rest.remove_prefix(kScheme.size());
  if (has_part(rest, "://")) unsupported("'{}': only http:// addresses are supported", text);
  // The address that the server shows at its start has a fragment.
  auto [authority, path] = split_once(split_once(rest, '#').first, '/');
  while (path.ends_with('/')) path.remove_suffix(1);

  const bool is_bracketed = authority.starts_with('[');
  const auto [host, after] = split_once(authority.substr(is_bracketed), is_bracketed ? ']' : ':');
  const std::string_view port = after.empty() ? "80" : after.substr(is_bracketed);
  if (host.empty() || has_part(rest, " ") || visible(rest) != rest ||
      whole_number(port).value_or(kLastPort + 1) > kLastPort) {
    fail("'{}' is not an address; write it as http://127.0.0.1:8000", text);
  }
  return {std::string(host), std::string(port), path.empty() ? "" : cat("/{}", path)};
}

std::string Url::authority() const {
  return has_part(host, ":") ? cat("[{}]:{}", host, port) : cat("{}:{}", host, port);
}

std::string to_string(const Url& url) { return cat("http://{}{}", url.authority(), url.prefix); }

std::string escape(std::string_view text) {
  std::string escaped;
  for (const unsigned char c : text) {
    const bool is_plain = std::isalnum(c) || c == '-' || c == '.' || c == '_' || c == '~';
    escaped += is_plain ? std::string(1, static_cast<char>(c)) : cat("%{:02X}", unsigned{c});
  }
  return escaped;
}

std::string unescape(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = text[i];
    const char* digits = text.data() + i + 1;
    if (byte == '%' && i + 2 < text.size() &&
        std::isxdigit(static_cast<unsigned char>(digits[1])) &&
        std::from_chars(digits, digits + 2, byte, 16).ec == std::errc()) {
      i += 2;
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

}  // namespace burnish::service::http
