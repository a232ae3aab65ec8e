// Visiting a graph together with the bodies inside it.
#pragma once

#include "ir/graph.h"

namespace burnish {

// Calls visit(graph), and then does the same for each body. `G` is Graph or const Graph.
template <class G, class Visit>
void for_each_graph(G& graph, const Visit& visit) {
  visit(graph);
  for (auto& node : graph.nodes) {
    for (auto& body : node.bodies) for_each_graph(body, visit);
  }
}

// How many nodes, at any depth, satisfy test(graph, node), where `graph` is the one that holds it.
template <class Test>
int count_nodes(const Graph& graph, const Test& test) {
  int count = 0;
  for_each_graph(graph, [&](const Graph& part) {
    for (const Node& node : part.nodes) count += test(part, node) ? 1 : 0;
  });
  return count;
}

inline int count_nodes(const Graph& graph) {
  return count_nodes(graph, [](const Graph&, const Node&) { return true; });
}

}  // namespace burnish
