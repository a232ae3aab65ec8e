#include "formats/onnx/origins.h"

#include <algorithm>

#include "base/format.h"
#include "formats/onnx/selection.h"

namespace burnish::onnx {
namespace {

// The parts of "a/b/c" that end in a slash.
std::vector<std::string_view> scopes_of(std::string_view path) {
  std::vector<std::string_view> scopes;
  for (size_t end = path.find('/'); end != std::string_view::npos; end = path.find('/')) {
    if (end > 0) scopes.push_back(path.substr(0, end));
    path.remove_prefix(end + 1);
  }
  return scopes;
}

// PyTorch's TorchScript exporter: "/layer1/layer1.0/conv1/Conv" is in "layer1.0.conv1". The child
// of a container repeats the container's name.
std::string module_from_name(std::string_view name) {
  std::vector<std::string_view> parts;
  for (const std::string_view scope : scopes_of(name)) {
    if (!parts.empty() && scope.starts_with(cat("{}.", parts.back()))) parts.pop_back();
    parts.push_back(scope);
  }
  return join(parts, ".");
}

// Its dynamo exporter: ": Net/stem: Stem/stem.conv: Conv2d/conv2d: aten.conv2d" is in "stem.conv".
std::string module_from_namespace(std::string_view path) {
  const std::vector<std::string_view> scopes = scopes_of(path);
  return scopes.empty() ? "" : std::string(scopes.back().substr(0, scopes.back().find(':')));
}

// The TorchScript exporter gives the whole stack, innermost first: most of it is the exporter's own
// frames, and the machinery that calls each module.
std::string models_frames(std::string_view stack) {
  std::string kept;
  while (!stack.empty()) {
    const std::string_view frame =
        stack.substr(0, std::min(stack.find('\n'), stack.size() - 1) + 1);
    stack.remove_prefix(frame.size());
    const auto is_in = [&](std::string_view file) { return frame.find(file) != frame.npos; };
    if (is_in("/torch/jit/_trace.py(")) break;
    if (!is_in("/torch/nn/modules/module.py(") && !is_in("/_exporter/")) kept += frame;
  }
  return kept;
}

}  // namespace

Origin origin_of(const NodeProto& node) {
  const std::optional<std::string_view> path = find_property(node.metadata, "namespace");
  const std::string_view stack =
      find_property(node.metadata, "pkg.torch.onnx.stack_trace").value_or(node.doc_string);
  return {std::string(label_of(node)), std::string(node.op_type),
          path ? module_from_namespace(*path) : module_from_name(node.name), models_frames(stack)};
}

}  // namespace burnish::onnx
