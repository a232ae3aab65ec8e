// Running the shape rules.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish {

// The types of a node's outputs. Checks the number of inputs and outputs, and the rank limit.
// Errors say what is wrong but not where: the caller knows the node's name.
std::vector<Type> infer_outputs(const Node& node, std::span<const Type* const> inputs,
                                std::span<const Tensor* const> constants);

// Sets the types of one node's outputs from those of its inputs. Errors name the node.
void infer_node(Graph& graph, const Node& node);
// The same for every node in order, and for the nodes in their bodies.
void infer_types(Graph& graph);

// Appends a node with one new output, typed by its rule, and returns that output.
ValueId append_node(Graph& graph, std::string op, std::vector<ValueId> inputs,
                    Attributes attributes = {}, std::vector<Origin> origins = {});

// The floating-point operations of one run. Nodes whose sizes are not all known count nothing.
// An If counts its dearer branch, and a Loop one iteration.
double count_flops(const Graph& graph);

}  // namespace burnish
