// Rewrites layers to compute in float16, for a device that has the arithmetic.
#pragma once

#include <span>
#include <string_view>

#include "precision/layers.h"

namespace burnish {

// Empty if nothing stands in the way of this layer.
std::string_view obstacle_to_float16(const Graph& graph, const Node& layer);

// Lowers each layer that is not assigned float32, and the cheap nodes that lead from one such to
// another. The rest, norms and softmax included, and the graph's inputs and outputs, stay float32.
Graph computed_in_float16(Graph graph, std::span<const Layer> layers, const Assignment& assignment);

}  // namespace burnish
