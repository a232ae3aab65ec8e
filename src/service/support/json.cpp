#include "service/support/json.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "optimize/words.h"

namespace burnish::service {
namespace {

constexpr int kMaxJsonDepth = 32;

// The library parses without recursion, but copies and prints with it.
void check_depth(std::string_view text) {
  int depth = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    if (depth > kMaxJsonDepth) fail("the JSON nests deeper than {}", kMaxJsonDepth);
  }
}

[[noreturn]] void fail_as_not(std::string_view wanted, const Json& value) {
  if (value.is_string()) fail("must be {}, not text", wanted);
  if (value.is_array()) fail("must be {}, not a list", wanted);
  fail("must be {}, not {}", wanted, value.is_object() ? "an object" : dump(value));
}

}  // namespace

Json parse_json(std::string_view text) {
  check_depth(text);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    constexpr size_t kMaxQuoted = 200;
    const std::string_view what = error.what();
    fail("this is not JSON: {}", what.substr(what.find("] ") + 2, kMaxQuoted));
  }
}

std::string dump(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void expect_keys(const Json& value, const std::vector<std::string_view>& known) {
  if (!value.is_object()) fail_as_not("a JSON object", value);
  for (const auto& item : value.items()) {
    if (std::ranges::count(known, item.key()) > 0) continue;
    blaming(item.key(), [&] { fail("is not known; the keys are: {}", join(known, ", ")); });
  }
}

const Json* member(const Json& object, std::string_view key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

void blame(std::string_view key) {
  try {
    throw;
  } catch (const std::exception& error) {
    const Refusal cause = as_refusal(error);
    Refusal refusal(cause.status, cat("{}: {}", key, cause.what()));
    refusal.field = key;
    throw std::move(refusal);
  }
}

std::string as_text(const Json& value) {
  if (!value.is_string()) fail_as_not("text", value);
  std::string text = value;
  if (text.find('\0') != std::string::npos) fail("holds a NUL character");
  return text;
}

std::string as_name(const Json& value) {
  std::string name = as_text(value);
  if (name.find_first_not_of(' ') == std::string::npos) fail("is empty");
  if (visible(name) != name) fail("holds a control character, or is not UTF-8");
  const size_t length = std::ranges::count_if(name, [](char c) { return (c & 0xc0) != 0x80; });
  if (length > kMaxNameLength) fail("has {} characters; the limit is {}", length, kMaxNameLength);
  return name;
}

std::string as_version(const Json& value) {
  return value.is_number_integer() ? dump(value) : as_name(value);
}

bool as_switch(const Json& value) {
  if (!value.is_boolean()) fail_as_not("true or false", value);
  return value;
}

double as_amount(const Json& value) {
  if (!value.is_number() || value.get<double>() < 0) fail_as_not("a number, 0 or more", value);
  return value;
}

int64_t as_integer(const Json& value, int64_t least, int64_t most) {
  const double number = value.is_number() ? value.get<double>() : NAN;
  if (number != std::floor(number) || number < static_cast<double>(least) ||
      number > static_cast<double>(most)) {
    fail_as_not(cat("a whole number from {} to {}", least, most), value);
  }
  return static_cast<int64_t>(number);
}

const std::vector<Json>& as_list(const Json& value, size_t most) {
  if (!value.is_array()) fail_as_not("a list", value);
  if (value.size() > most) fail("has {} items; the limit is {}", value.size(), most);
  return value.get_ref<const std::vector<Json>&>();
}

}  // namespace burnish::service
