// A program's packed weights, as an offline model may keep them.
#pragma once

#include <cstdint>
#include <vector>

#include "burnish/tensor.h"

namespace burnish {

struct KeptWeights {
  // Stands for the code, the CPU and the kernels that they were packed for.
  uint64_t tag = 0;
  // What each of the program's nodes packed, in float32 words.
  std::vector<std::vector<Tensor>> by_node;
};

}  // namespace burnish
