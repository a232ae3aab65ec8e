// A graph's constants as a whole, those of its bodies included.
#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace burnish {

// Copies the weights, so that the graph outlives whatever happens to its source.
void own_weights(Graph& graph);

int64_t weight_bytes(const Graph& graph);

}  // namespace burnish
