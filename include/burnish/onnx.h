// Handing a simplified model to other engines.
//
//   burnish::export_onnx(burnish::convert("model.onnx"), "simple.onnx");
#pragma once

#include <string>

#include "burnish/export.h"
#include "burnish/model.h"

namespace burnish {

// Writes the model's graph, without its tuning, as standard ONNX. Weights that would take the file
// near 2 GB go to `path` + ".data". No file is left half written, and the source is never replaced.
// Throws UnsupportedError if the standard cannot express a node.
BURNISH_API void export_onnx(const Model& model, const std::string& path);

}  // namespace burnish
