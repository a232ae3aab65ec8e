// Mutations that keep a file's outer form, so that most mutants get past the first checks. Each
// remembers pieces of the inputs that it has seen, and plants them in others.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/tensors.h"

namespace burnish::testing {

// Small, or at the edge of a type's range.
int64_t odd_integer(Random& random);
float odd_float(Random& random);

// libFuzzer's own mutations.
std::string mutate_bytes(std::string_view bytes);
// Writes an odd number over an aligned one.
std::string mutate_numbers(std::string_view bytes, Random& random);
// Changes a word, a number or a line.
std::string mutate_text(std::string_view text, Random& random);
// Changes a field of a protobuf message at any depth, and mends the lengths around it.
std::string mutate_message(std::string_view bytes, Random& random);

}  // namespace burnish::testing
