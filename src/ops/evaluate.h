// The reference interpreter: slow, plain and trusted. Sums are accumulated in double.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish {

// Infers, allocates and evaluates a node's outputs. Left-out inputs are null.
std::vector<Tensor> evaluate_node(const Node& node, std::span<const Tensor* const> inputs);

// The only output of `op`, for building one operation out of others.
Tensor evaluate(std::string op, const std::vector<Tensor>& inputs, Attributes attributes = {});

// `inputs` and the results are in the graph's order. Errors name the node.
std::vector<Tensor> evaluate_graph(const Graph& graph, std::span<const Tensor> inputs);

}  // namespace burnish
