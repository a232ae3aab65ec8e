// Trying one node apart from its model.
#pragma once

#include <map>
#include <string>

#include "ir/graph.h"

namespace burnish {

// A graph of that node alone. The values that it reads become inputs, unless they are known.
Graph isolate(const Graph& graph, const Node& node);

// Times nodes on the default kernels, with zeros for their inputs.
class NodeTimer {
 public:
  explicit NodeTimer(int threads) : threads_(threads) {}

  // 0 for a node that cannot run so, as when its sizes come from the data.
  double ms(const Graph& graph, const Node& node);

 private:
  int threads_;
  std::map<std::string, double> known_;
};

}  // namespace burnish
