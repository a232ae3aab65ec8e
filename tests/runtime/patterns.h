// Checks what lowering makes of a graph, and that every option of every decision gives the
// reference's answer.
#pragma once

#include <string>

namespace burnish::testing {

struct Pattern {
  std::string name;
  std::string text;
  // The lowered operators, less views, when every fusion is taken.
  std::string fused;
};

// The sizes `n` and `h` take several values.
void check_pattern(const Pattern& pattern);

}  // namespace burnish::testing
