#include "gpu/provider_form.h"

#include <algorithm>

#include "base/error.h"
#include "ir/walk.h"
#include "ops/custom.h"
#include "ops/infer.h"

namespace burnish::gpu {
namespace {

void fix_sizes(Graph& graph, const ShapeRange& range) {
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Shape& smallest = range.smallest[i];
    std::optional<Dims>& dims = graph[graph.inputs[i]].type.shape;
    if (!dims) {
      dims.emplace();
      while (dims->size() < smallest.size()) dims->push_back(Dim::unknown());
    }
    for (size_t axis = 0; axis < smallest.size(); ++axis) {
      if (smallest[axis] == range.largest[i][axis]) (*dims)[axis] = smallest[axis];
    }
  }
}

}  // namespace

std::string input_name(size_t index) { return cat("input{}", index); }
std::string output_name(size_t index) { return cat("output{}", index); }

std::string plain_name(std::string_view name) {
  std::string plain(name);
  const auto is_special = [](uint8_t c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; };
  std::ranges::replace_if(plain, is_special, '_');
  return plain;
}

Graph provider_form(Graph graph, const Settings& settings) {
  // The writer would rename those that clash, and what ONNX Runtime says of them would be lost.
  std::set<std::string> taken;
  for_each_graph(graph, [&](Graph& part) {
    for (Value& value : part.values) value.name = plain_name(value.name);
    for (Node& node : part.nodes) {
      if (find_custom_op(node.op)) {
        unsupported("{} is a custom operator, which runs only on the CPU", describe(part, node));
      }
      if (node.origins.empty()) node.origins = {{node.op, node.op}};
      std::string& name = node.origins[0].node;
      name = plain_name(name);
      while (name.empty() || !taken.insert(name).second) name += cat("#{}", taken.size());
    }
  });
  for (size_t i = 0; i < graph.inputs.size(); ++i) graph[graph.inputs[i]].name = input_name(i);
  for (size_t i = 0; i < graph.outputs.size(); ++i) graph.outputs[i].name = output_name(i);
  if (settings.needs_range()) fix_sizes(graph, settings.range);
  return graph;
}

std::optional<std::vector<Type>> replayable_outputs(Graph graph, const ShapeRange& range) {
  if (range.smallest != range.largest) return std::nullopt;
  fix_sizes(graph, range);
  infer_types(graph);
  const auto is_sized = [&](ValueId id) {
    return id == kNoValue || (!graph[id].type.is_sequence() && graph[id].type.static_shape());
  };
  const auto is_repeatable = [&](const Node& node) {
    return node.bodies.empty() && !node.op.starts_with("Random") &&
           std::ranges::all_of(node.outputs, is_sized);
  };
  if (!std::ranges::all_of(graph.nodes, is_repeatable)) return std::nullopt;
  std::vector<Type> types;
  for (const Output& output : graph.outputs) types.push_back(graph[output.value].type);
  return types;
}

std::set<std::string> shape_arithmetic(const Graph& graph) {
  std::set<std::string> names;
  for_each_graph(graph, [&](const Graph& part) {
    // What follows from shapes and constants alone.
    std::vector<bool> is_known(part.values.size());
    const auto known = [&](ValueId id) {
      return id == kNoValue || is_known[id] || part.constant(id);
    };
    const auto is_small = [&](ValueId id) {
      const auto shape = id == kNoValue ? Shape() : part[id].type.static_shape();
      return shape && element_count(*shape) <= kMaxContents;
    };
    for (const Node& node : part.nodes) {
      const bool is_query = op_of(node).kind == OpKind::kShapeQuery;
      if (!is_query && !(std::ranges::all_of(node.inputs, known) &&
                         std::ranges::all_of(node.outputs, is_small))) {
        continue;
      }
      names.insert(node.origins[0].node);
      for (const ValueId id : node.outputs) {
        if (id != kNoValue) is_known[id] = true;
      }
    }
  });
  return names;
}

}  // namespace burnish::gpu
