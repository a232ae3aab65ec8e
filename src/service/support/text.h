// Taking text apart.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"

namespace burnish::service {

// Keeps empty parts, so there is always at least one.
std::vector<std::string_view> split(std::string_view text, char separator);
// What comes before and after the first separator. Without one, the second is empty.
std::pair<std::string_view, std::string_view> split_once(std::string_view text, char separator);
// Nothing unless all of `text` is digits, and few enough.
std::optional<int64_t> whole_number(std::string_view text);

}  // namespace burnish::service
