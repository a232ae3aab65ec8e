// Reads one step of a recurrent cell off a loop's body. It goes by the algebra, so it does not
// matter how the gates are ordered, split or joined.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish::tensorflow {

// One step of an LSTM, a GRU or an RNN that the kernel can run: with the usual activations, and no
// peepholes, clipping or projection.
struct Cell {
  std::string op;
  Attributes attributes;
  // Values of the body: what the step reads, and for an LSTM its cell state before and after.
  ValueId x = kNoValue;
  ValueId old_cell = kNoValue;
  ValueId new_cell = kNoValue;
  // As the operator takes them.
  Tensor w;
  Tensor r;
  Tensor bias;
};

// A graph's nodes by their results.
class Formulas {
 public:
  explicit Formulas(const Graph& graph) : graph(graph), producers_(find_producers(graph)) {}

  // The node that computes `id`, if it applies `op`. An empty `op` matches any.
  const Node* node(ValueId id, std::string_view op = {}) const {
    if (id == kNoValue || producers_[id] < 0) return nullptr;
    const Node& found = graph.nodes[producers_[id]];
    return op.empty() || found.op == op ? &found : nullptr;
  }

  const Graph& graph;

 private:
  std::vector<int> producers_;
};

// The cell that takes the hidden state from `old_hidden` to `new_hidden`, if one does.
std::optional<Cell> match_cell(const Formulas& body, ValueId old_hidden, ValueId new_hidden);

}  // namespace burnish::tensorflow
