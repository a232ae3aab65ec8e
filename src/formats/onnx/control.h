// What the upgrades of If, Loop and Scan need from the importer.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "formats/onnx/proto.h"
#include "ir/graph.h"

namespace burnish::onnx {

struct Scope {
  // The graph that the node joins.
  Graph& graph;
  // The node's graph attributes hold indices into these.
  std::span<const GraphProto> bodies;
  // What the bodies read from `graph`, apart from constants, which each body gets for itself.
  std::vector<ValueId> captured;
  // Gives `body` a further input for each captured value, and then the nodes of `proto`, whose own
  // inputs are `arguments`. Returns the values of its outputs.
  std::function<std::vector<ValueId>(const GraphProto& proto, Graph& body,
                                     const std::vector<ValueId>& arguments)>
      read;
};

}  // namespace burnish::onnx
