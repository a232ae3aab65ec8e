// Looking for the largest floats or, with a `sign` of -1, for the smallest.
#pragma once

#include <cstdint>

#include "base/cpu.h"

namespace burnish {

struct Scans {
  // The first i from `begin` on for which sign * line[i] <= bar does not hold, or else `end`.
  int64_t (*next_above)(const float* line, int64_t begin, int64_t end, float sign, float bar);
  // For each of `columns` adjacent columns, whose `size` floats lie `stride` apart, the first row
  // that no later one exceeds. `size` fits 32 bits.
  void (*best_rows)(const float* from, int64_t size, int64_t columns, int64_t stride, float sign,
                    int64_t* rows);
};

const Scans& search(Isa isa);

}  // namespace burnish
