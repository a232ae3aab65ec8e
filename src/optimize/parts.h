// The parts of an output that is a concatenation. A detector's scores are so small beside its pixel
// boxes that they could all be wrong and barely move the error of the whole.
#pragma once

#include <vector>

#include "ir/graph.h"
#include "optimize/samples.h"

namespace burnish {

struct Parts {
  int count = 1;
  // If there are several: for each element of the output, the number of its part, as int32.
  Tensor labels;
};

// For each of the graph's outputs, at the shapes of `sample`. Concatenations are found through the
// reshapes, transposes and elementwise steps that follow them.
std::vector<Parts> find_parts(const Graph& graph, const Tensors& sample);

}  // namespace burnish
