// Dividing a tensor's channels by constants at no cost: the layers that make it divide their
// weights, and those that read it multiply theirs. It works through whatever commutes with a
// positive factor, so a whole residual stream is rescaled together.
//
//   a = Conv(x, w, b)                a = Conv(x, w / s, b / s)
//   r = Relu(a)               =>     r = Relu(a)
//   y = Conv(r, v)                   y = Conv(r, v * s)
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "precision/layers.h"

namespace burnish {

struct Rescaling {
  // A constant that changes along one axis.
  struct Edit {
    Port port;
    int axis = 0;
    bool multiplies = false;
  };

  // All that are divided, and which axis holds their channels.
  std::vector<std::pair<ValueId, int>> values;
  std::vector<Edit> edits;

  // Leaves the old constants in the graph, so that values keep their numbers.
  void apply(std::span<const float> divisors, Graph& graph) const;
};

// Finds rescalings in the outermost graph.
class Rescaler {
 public:
  Rescaler(const Graph& graph, std::span<const Layer> layers);

  // Nothing if some node could not take part.
  std::optional<Rescaling> find(ValueId value, int axis) const;

 private:
  class Search;

  const Graph& graph_;
  std::vector<int> producers_;
  Readers readers_;
  std::vector<const Layer*> layer_at_;  // For each node.
};

}  // namespace burnish
