// Reading JSON that anyone may have written. Each fault names its key:
//
//   const std::string name = field(body, "name", as_name);
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "service/support/refusal.h"

namespace burnish::service {

constexpr size_t kMaxNameLength = 128;

Json parse_json(std::string_view text);
// Bytes that are not UTF-8 become U+FFFD.
std::string dump(const Json& value, int indent = -1);

// Throws unless `value` is an object with no other keys, since a misspelt one would be ignored.
void expect_keys(const Json& value, const std::vector<std::string_view>& known);
// Null unless `object` is one, and has a `key` that is not null.
const Json* member(const Json& object, std::string_view key);

// Inside a handler: throws the error again as the fault of `key`.
[[noreturn]] void blame(std::string_view key);

template <class Action>
auto blaming(std::string_view key, const Action& action) {
  try {
    return action();
  } catch (const std::exception&) {
    blame(key);
  }
}

template <class Convert>
auto field(const Json& object, std::string_view key, const Convert& convert) {
  return blaming(key, [&] {
    const Json* value = member(object, key);
    if (!value) fail("is missing");
    return convert(*value);
  });
}

template <class Convert>
auto optional_field(const Json& object, std::string_view key, const Convert& convert) {
  return member(object, key) ? std::optional(field(object, key, convert)) : std::nullopt;
}

// Without NUL, so that it can be a path or an argument.
std::string as_text(const Json& value);
// One visible line, of up to kMaxNameLength characters.
std::string as_name(const Json& value);
// A name, or a whole number.
std::string as_version(const Json& value);
bool as_switch(const Json& value);
// A number, 0 or more.
double as_amount(const Json& value);
int64_t as_integer(const Json& value, int64_t least, int64_t most);
// The items of a list of at most so many.
const std::vector<Json>& as_list(const Json& value, size_t most);

}  // namespace burnish::service
