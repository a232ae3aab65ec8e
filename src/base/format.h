// Text formatting that is cheap to compile: fmt checks the format string here, and its
// implementation is built once, in format.cpp.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace burnish {

template <class T>
concept KnownToFmt = std::is_arithmetic_v<T> || std::is_convertible_v<T, std::string_view>;

template <class T>
using Printable = std::conditional_t<KnownToFmt<T>, const T&, std::string>;

template <class... Args>
using Pattern = fmt::format_string<Printable<Args>...>;

template <class T>
Printable<T> printable(const T& value);

std::string format_erased(fmt::string_view pattern, fmt::format_args arguments);

// Formats as fmt does. An argument may also be anything with a to_string(), or a range: "[1,3]".
template <class... Args>
std::string cat(Pattern<Args...> pattern, const Args&... arguments) {
  return [&](const auto&... plain) {
    return format_erased(pattern, fmt::make_format_args(plain...));
  }(printable(arguments)...);
}

template <class Range>
std::string join(const Range& items, std::string_view separator) {
  std::string text;
  std::string_view gap;
  for (const auto& item : items) text.append(std::exchange(gap, separator)).append(cat("{}", item));
  return text;
}

template <class T>
Printable<T> printable(const T& value) {
  if constexpr (KnownToFmt<T>) {
    return value;
  } else if constexpr (requires { to_string(value); }) {
    return std::string(to_string(value));
  } else {
    return "[" + join(value, ",") + "]";
  }
}

}  // namespace burnish
