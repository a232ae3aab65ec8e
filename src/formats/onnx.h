// Reads ONNX models. Operators are raised to the one opset that the graph knows.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace burnish {

// What can be said of a model even if it cannot be imported.
struct SourceInfo {
  struct Port {
    std::string name;
    std::string type;  // As declared, such as "int64[batch,length]".
  };

  std::string format;    // "onnx"
  std::string producer;  // Such as "pytorch 2.10".
  int64_t opset = 0;
  int64_t file_bytes = 0;  // With external data.
  int64_t weight_bytes = 0;
  // Every file that the model is read from, which no output may replace.
  std::vector<std::string> files;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // The number of nodes of each operator, in the source's terms.
  std::map<std::string, int> operators;
  // A line for each thing that stops the import, such as "LSTM (2 nodes, first 'rnn/LSTM_0')".
  std::vector<std::string> unsupported;
};

struct ImportedModel {
  SourceInfo info;
  // Checked, with types inferred. Empty if anything is unsupported. Its constants may point into
  // the source, which they keep alive.
  Graph graph;
};

struct ImportOptions {
  // Names of tensors or nodes at which to cut the graph. Empty means the model's own. A node stands
  // for all its outputs, and "node:1" for one. The model's own inputs stay if they are still
  // needed.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

// Throws Error if the file is not a whole, valid ONNX model.
ImportedModel read_onnx(const std::string& path, const ImportOptions& options = {});
// The same for a serialized ModelProto that `owner` keeps alive.
ImportedModel parse_onnx(std::string_view bytes, std::shared_ptr<const void> owner,
                         const ImportOptions& options = {});

// Throws one UnsupportedError that lists all that is unsupported, if anything is.
void require_supported(const SourceInfo& info);

}  // namespace burnish
