// A graph in the standard's terms alone, which is what can be written as ONNX.
#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace burnish::onnx {

// Spells out Burnish's own operators, in bodies too. Throws UnsupportedError for a node that the
// standard cannot express.
void make_standard(Graph& graph);

// The oldest opset in which every node of such a graph means what it does here.
int64_t required_opset(const Graph& graph);

}  // namespace burnish::onnx
