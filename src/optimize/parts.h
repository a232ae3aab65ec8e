// The parts of an output that is a concatenation. A detector's scores are so small beside its pixel
// boxes that they could all be wrong and barely move the error of the whole.
#pragma once

#include <vector>

#include "ir/graph.h"
#include "optimize/samples.h"

namespace burnish {

// A wider concatenation stacks like things, such as time steps, each too small to judge alone.
constexpr size_t kMaxPartWidth = 16;

struct Parts {
  int count = 1;
  // If there are several: for each element of the output, the number of its part, as int32. An
  // axis whose size depends on data has size 1 here, and broadcasts.
  Tensor labels;
};

// For each of the graph's outputs, at the shapes of `sample`. Concatenations are found through the
// reshapes, transposes, gathers and elementwise steps that follow them.
std::vector<Parts> find_parts(const Graph& graph, const Tensors& sample);

}  // namespace burnish
