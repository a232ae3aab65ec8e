// Fits a caller's tensors to a graph's inputs: their order and their element types. Ranks and sizes
// are checked when the graph runs.
//
// Any float type serves for a float input, rounded, unless a value is beyond the input's range.
// Otherwise a tensor is converted only if each of its values stays the same. Errors name the input
// and the cure.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "burnish/model.h"
#include "ir/graph.h"

namespace burnish {

// The input of that name or else, as TensorFlow allows, the one that differs by a final ":0".
const Value* find_input(const Graph& graph, std::string_view name);

// The results are in the graph's order, and share the elements of tensors that were right already.
std::vector<Tensor> conform_inputs(const Graph& graph, std::span<const Tensor> tensors);
std::vector<Tensor> conform_inputs(const Graph& graph, const TensorMap& tensors);

// Whether conform_inputs would return `tensors` as they are. Allocates nothing.
bool inputs_conform(const Graph& graph, std::span<const Tensor> tensors);

}  // namespace burnish
