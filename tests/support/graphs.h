#pragma once

#include <string_view>

#include "ir/text.h"
#include "ops/infer.h"

namespace burnish::testing {

inline Graph typed_graph(std::string_view text) {
  Graph graph = parse_graph(text);
  infer_types(graph);
  return graph;
}

}  // namespace burnish::testing
