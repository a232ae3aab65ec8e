// Integer arithmetic on sizes.
#pragma once

#include <cstdint>

namespace burnish {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

// The half-open interval [begin, end).
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  constexpr int64_t size() const { return end - begin; }
};

// Part `index` of [0, total) cut into `parts` whose sizes differ by one at most.
constexpr Range share(int64_t total, int64_t parts, int64_t index) {
  return {total * index / parts, total * (index + 1) / parts};
}

}  // namespace burnish
