// The look that reports and profiles share: one page, with no script and nothing to fetch.
#pragma once

#include <string>
#include <string_view>

#include "optimize/table.h"

namespace burnish {

// Safe as an element's text, and as a quoted attribute.
std::string escaped(std::string_view text);
std::string_view class_of(Tone tone);

// Both are empty if there is nothing to show.
std::string section(std::string_view title, const std::string& html);
std::string section(std::string_view title, const Table& table);

// Only `body` is HTML.
std::string page(std::string_view title, std::string_view headline, std::string_view byline,
                 const std::string& body);

}  // namespace burnish
