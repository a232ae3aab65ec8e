// Rewrites that make a graph simpler or cheaper on any machine.
#pragma once

#include <span>
#include <string_view>

#include "ir/graph.h"

namespace burnish {

struct Pass {
  std::string_view name;
  // One line for reports, such as "folds batch norms into the weights before them".
  std::string_view summary;
  // Takes a graph with its types inferred and leaves it so, with the same inputs and outputs and
  // without the nodes that it made useless. Returns the number of rewrites.
  int (*rewrite)(Graph& graph);

  // Rewrites the graph, and the bodies of its nodes.
  int run(Graph& graph) const;
};

// In the order in which they run, once each.
std::span<const Pass> all_passes();

}  // namespace burnish
