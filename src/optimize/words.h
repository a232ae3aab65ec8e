// Numbers and names as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace burnish {

// "1 node", "2 nodes".
std::string count_of(int64_t count, std::string_view noun);
// "9.35 ms", with at least three significant digits.
std::string milliseconds(double ms);
// "12.5%", of a share from 0 to 1.
std::string percent(double share);
// "90.4 MB".
std::string byte_count(int64_t bytes);

// Text from a model, made safe to show: control characters, and bytes that are not UTF-8, become
// \xNN.
std::string visible(std::string_view text);
// The same, but line breaks stay.
std::string visible_lines(std::string_view text);

}  // namespace burnish
