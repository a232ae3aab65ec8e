// What a graph does with one of its inputs, which tells what data suits it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "ir/graph.h"

namespace burnish {

struct InputUse {
  // The rows of the smallest table that its elements index, as token ids do.
  std::optional<int64_t> table_rows;
  // Whether its elements become sizes or axes.
  bool decides_shapes = false;
  // By axis, the sizes that the weights of the first layer dictate.
  std::map<int, int64_t> sizes;
};

InputUse find_use(const Graph& graph, ValueId input);

}  // namespace burnish
