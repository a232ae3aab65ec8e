// Which of a model's nodes its outputs need, and in which order to take them. This works on names
// alone, so it holds for operators that Burnish does not know too.
#pragma once

#include <string_view>
#include <unordered_set>
#include <vector>

#include "formats/onnx.h"
#include "formats/onnx/proto.h"

namespace burnish::onnx {

struct Selection {
  struct Step {
    const NodeProto* node = nullptr;
    bool is_needed = false;
  };

  // Every node, after those that it reads, and otherwise in the file's order.
  std::vector<Step> steps;
  // The tensors that the options turn into inputs, then those of the model's own that remain.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  // The outputs, and the tensors that they are computed from.
  std::unordered_set<std::string_view> needed;
};

// Throws if a name is defined twice, if the options name something that does not exist, or if the
// outputs need a name that is not defined or depends on itself.
Selection select_nodes(const GraphProto& graph, const ImportOptions& options);

// The same for a subgraph. Its inputs are all its own, and its outputs may repeat.
Selection select_body(const GraphProto& body);

// What a subgraph takes from the graphs around it, each name once.
std::vector<std::string_view> free_names(const GraphProto& body);

inline bool is_cut(const ImportOptions& options) {
  return !options.inputs.empty() || !options.outputs.empty();
}

// A node's name, or else its first output's.
std::string_view label_of(const NodeProto& node);

}  // namespace burnish::onnx
