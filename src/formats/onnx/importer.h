// From a parsed model to a graph, or else to the list of all that stands in the way.
#pragma once

#include "formats/onnx.h"
#include "formats/onnx/proto.h"
#include "formats/onnx/tensors.h"

namespace burnish::onnx {

// Fills in the graph and `info.unsupported`. Throws Error if the model is invalid.
ImportedModel import_graph(const ModelProto& model, TensorReader& tensors,
                           const ImportOptions& options);

}  // namespace burnish::onnx
