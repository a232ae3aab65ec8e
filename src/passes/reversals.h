// The nodes that turn sequences round: Slices with a step of -1, and
// ReverseSequence.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace burnish {

struct Reversal {
  int time_axis = 0;
  // Where each sequence has its own length: those lengths, and the axis that they lie along.
  ValueId lengths = kNoValue;
  int batch_axis = 0;
};

// Reads a graph that stays unchanged meanwhile.
class Reversals {
 public:
  explicit Reversals(const Graph& graph) : graph_(graph), producers_(find_producers(graph)) {}

  // Null for an input or a constant.
  const Node* producer(ValueId id) const;
  std::optional<Reversal> as_reversal(const Node& node) const;
  // Whether they hold the same integers, of whatever type. Either may be kNoValue.
  bool same_lengths(ValueId a, ValueId b) const;

 private:
  ValueId before_casts(ValueId id) const;
  bool are_all(ValueId lengths, const Dim& steps) const;

  const Graph& graph_;
  std::vector<int> producers_;
};

// Drops each pair of reversals that undo each other, with only views and Transposes between them.
// Leaves types to be inferred, and unused nodes to be stripped.
void cancel_reversals(Graph& graph);

}  // namespace burnish
