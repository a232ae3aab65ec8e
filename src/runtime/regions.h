// A plan needs every size in advance. Where a size depends on computed data, the graph is cut, and
// what follows is planned once that data exists. Most models are a single region.
#pragma once

#include <vector>

#include "base/math.h"
#include "ir/graph.h"

namespace burnish {

struct Region {
  struct Input {
    ValueId value = kNoValue;
    // Whether plans depend on its elements, and not only on its shape.
    bool decides_shapes = false;
  };

  Range nodes;
  // False for a lone node whose results no plan can foresee, such as NonZero or Loop. It works on
  // whole tensors, and makes its own.
  bool is_planned = true;
  std::vector<Input> inputs;
  // The graph's outputs among its results, and those that later regions read.
  std::vector<ValueId> outputs;
};

struct Partition {
  std::vector<Region> regions;
  // For each value that enters or leaves a region, its place in a Session; -1 for the others. The
  // graph's outputs come first, in order, and then its inputs.
  std::vector<int> slots;
  int slot_count = 0;
  // For each value, whether sizes depend on it, so that it has to be computed while planning.
  std::vector<bool> decides_shapes;
};

// `graph` is lowered.
Partition partition(const Graph& graph);

}  // namespace burnish
