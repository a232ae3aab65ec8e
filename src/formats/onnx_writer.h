// Writes a graph as a standard ONNX model.
#pragma once

#include <cstdint>
#include <string>

#include "ir/graph.h"

namespace burnish {

// Protobuf reads no message of 2 GiB, and the nodes need room too.
constexpr int64_t kMaxInlineBytes = (int64_t{1} << 31) - (int64_t{1} << 27);

// Where the weights go if there are more of them than fit in the file at `path`.
inline std::string external_data_path(const std::string& path) { return path + ".data"; }

// Each file appears whole or not at all. Throws UnsupportedError if the standard cannot express a
// node.
void write_onnx(Graph graph, const std::string& path, int64_t max_inline_bytes = kMaxInlineBytes);

}  // namespace burnish
