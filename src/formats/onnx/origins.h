// Where a node came from, as far as its exporter tells.
#pragma once

#include "formats/onnx/proto.h"
#include "ir/graph.h"

namespace burnish::onnx {

Origin origin_of(const NodeProto& node);

}  // namespace burnish::onnx
