// Removes the nodes, constants and optional results that no output depends on.
//
//   y, mean = LayerNormalization(x, w)
//   z = Exp(y)                          =>   y = LayerNormalization(x, w)
//   output y                                 output y
#include <algorithm>
#include <utility>
#include <vector>

#include "passes/passes.h"

namespace burnish {

int strip_unused_nodes(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  const auto is_needed = [&](ValueId id) { return id != kNoValue && needed[id]; };
  for (const Output& output : graph.outputs) needed[output.value] = true;

  int rewrites = 0;
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, is_needed)) {
      ++rewrites;
      continue;
    }
    // Elsewhere, as in Split, the number of outputs is part of the meaning.
    while (node->op == "LayerNormalization" && !is_needed(node->outputs.back())) {
      node->outputs.pop_back();
      ++rewrites;
    }
    for (const ValueId id : node->inputs) {
      if (id != kNoValue) needed[id] = true;
    }
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
  graph.compact();
  return rewrites;
}

}  // namespace burnish
