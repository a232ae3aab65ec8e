// Addresses, and text inside them.
#pragma once

#include <string>
#include <string_view>

namespace burnish::service::http {

struct Url {
  std::string host;
  std::string port;
  // Empty, or with a leading slash and no trailing one.
  std::string prefix;

  // Takes http://host[:port][/prefix], with or without the scheme.
  static Url parse(std::string_view text);
  std::string authority() const;
};

std::string to_string(const Url& url);

// Percent-encoding of all but letters, digits and "-._~".
std::string escape(std::string_view text);
std::string unescape(std::string_view text);

}  // namespace burnish::service::http
