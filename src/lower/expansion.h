// What the rules of expand_composites() are written with, and those that have files of their own.
// Each rule gives the value of the last node that it emitted, or kNoValue if it does not apply.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "ir/elements.h"
#include "ir/graph.h"
#include "ops/infer.h"

namespace burnish {

// Appends the nodes that stand for `node`.
struct Expansion {
  Graph& graph;
  const Node& node;

  int rank(size_t input) const { return graph[node.inputs[input]].type.rank(); }
  ValueId constant(Tensor tensor) const {
    return graph.add_constant("constant", std::move(tensor));
  }
  ValueId ints(const Ints& values) const { return constant(ints_tensor(values)); }
  ValueId emit(std::string op, std::vector<ValueId> inputs, Attributes attributes = {}) const {
    return append_node(graph, std::move(op), std::move(inputs), std::move(attributes),
                       node.origins);
  }
  // The same for what may be a weight: if all inputs are constants, so is the result.
  ValueId derive(std::string op, std::vector<ValueId> inputs, Attributes attributes = {}) const;
};

ValueId expand_conv_transpose(const Expansion& e);
ValueId expand_integer_matmul(const Expansion& e);
ValueId expand_byte_pool(const Expansion& e);

ValueId expand_variadic(const Expansion& e);
ValueId expand_l2(const Expansion& e);
ValueId expand_log_softmax(const Expansion& e);
ValueId expand_fill(const Expansion& e);
ValueId expand_lp_pool(const Expansion& e);

}  // namespace burnish
