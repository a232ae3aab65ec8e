// The discrete choices in a graph: where a rounding error can tip a near tie, after which the
// outputs rightly differ. They are ArgMax, ArgMin, TopK and NonMaxSuppression, the comparisons and
// casts that decide a NonZero or an integer output, and each If or Loop that holds one of these.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish {

// The floats that one input of a choice reads. Many like nodes side by side, such as one for each
// class of a detector, count as one choice: each alone may see too little to be judged.
struct Choice {
  std::vector<size_t> nodes;
  size_t input = 0;
  // The graph's outputs that follow from it, by index. There is at least one.
  std::vector<size_t> reaches;
};

std::vector<Choice> find_choices(const Graph& graph);

// The indices of the outputs that depend on any of these nodes, which are in order.
std::vector<size_t> outputs_reached_from(const Graph& graph, const std::vector<size_t>& nodes);

// Such as "the input of ArgMax 'best'".
std::string describe(const Graph& graph, const Choice& choice);

}  // namespace burnish
