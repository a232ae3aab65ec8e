#include "optimize/parts.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ops/compute.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "ops/op.h"

namespace burnish {
namespace {

constexpr int kMaxParts = 256;
constexpr int kMaxDepth = 16;

// Labels an output's elements by running the end of the graph on part numbers instead of data.
class Labeller {
 public:
  explicit Labeller(Graph graph) : graph_(std::move(graph)), producers_(find_producers(graph_)) {}

  Parts parts_of(ValueId output) {
    count_ = 0;
    if (!shape_of(output)) return {};
    Tensor labels = label(output, 0);
    return count_ > 1 ? Parts{count_, std::move(labels)} : Parts{};
  }

 private:
  // With 1 for each size that depends on data.
  std::optional<Shape> shape_of(ValueId id) const {
    const std::optional<Dims>& dims = graph_[id].type.shape;
    if (!dims) return std::nullopt;
    Shape shape;
    for (const Dim& size : *dims) shape.push_back(size.is_constant() ? size.value() : 1);
    return shape;
  }

  // The input whose elements keep their order through `node`, if there is just one.
  ValueId passed_through(const Node& node) const {
    const OpKind kind = op_of(node).kind;
    if (kind == OpKind::kView) return node.inputs[0];
    if (kind != OpKind::kElementwise) return kNoValue;
    ValueId found = kNoValue;
    for (const ValueId input : node.inputs) {
      if (input == kNoValue || graph_.constant(input)) continue;
      if (found != kNoValue || shape_of(input) != shape_of(node.outputs[0])) return kNoValue;
      found = input;
    }
    return found;
  }

  bool can_look_into(const Node& node, int depth) const {
    const auto has_rank = [&](ValueId id) { return id == kNoValue || shape_of(id); };
    return depth < kMaxDepth && count_ < kMaxParts && node.inputs.size() <= kMaxPartWidth &&
           std::ranges::all_of(node.inputs, has_rank);
  }

  std::optional<Tensor> label_concat(const Node& node, Shape shape, int depth) {
    const int axis =
        normalize_axis(node.attributes.get<int64_t>("axis"), static_cast<int>(shape.size()));
    if (!graph_[node.outputs[0]].type.shape.value()[axis].is_constant()) return std::nullopt;
    Tensors inputs;
    for (const ValueId input : node.inputs) {
      shape[axis] = shape_of(input).value()[axis];
      inputs.push_back(broadcast_to(label(input, depth + 1), shape));
    }
    return evaluate(node.op, inputs, node.attributes);
  }

  // Nothing if the parts are lost in `node`.
  std::optional<Tensor> label_through(const Node& node, const Shape& shape, int depth) {
    if (node.op == "Concat") return label_concat(node, shape, depth);
    if (node.op == "Transpose") {
      return evaluate(node.op, {label(node.inputs[0], depth + 1)}, node.attributes);
    }
    // Rows that are picked from a table of boxes and scores all have the parts of its first.
    if (node.op == "Gather" && !graph_.constant(node.inputs[0]) &&
        element_count(shape_of(node.inputs[0]).value()) > 0) {
      const Tensor first(DType::kInt64, shape_of(node.inputs[1]).value());
      return evaluate(node.op, {label(node.inputs[0], depth + 1), first}, node.attributes);
    }
    const ValueId input = passed_through(node);
    if (input == kNoValue || element_count(shape_of(input).value()) != element_count(shape)) {
      return std::nullopt;
    }
    return label(input, depth + 1).reshaped(shape);
  }

  Tensor label(ValueId id, int depth) {
    const Shape shape = shape_of(id).value_or(Shape{});
    if (producers_[id] >= 0 && can_look_into(graph_.nodes[producers_[id]], depth)) {
      std::optional<Tensor> labels = label_through(graph_.nodes[producers_[id]], shape, depth);
      if (labels) return std::move(*labels);
    }
    Tensor labels(DType::kInt32, shape);
    std::ranges::fill(labels.values<int32_t>(), count_++);
    return labels;
  }

  Graph graph_;
  std::vector<int> producers_;
  int count_ = 0;
};

}  // namespace

std::vector<Parts> find_parts(const Graph& graph, const Tensors& sample) {
  if (std::ranges::find(graph.nodes, "Concat", &Node::op) == graph.nodes.end()) {
    return std::vector<Parts>(graph.outputs.size());
  }
  Graph sized = graph;
  for (size_t i = 0; i < sample.size(); ++i) sized[graph.inputs[i]].type = type_of(sample[i]);
  infer_types(sized);

  Labeller labeller(std::move(sized));
  std::vector<Parts> parts;
  parts.reserve(graph.outputs.size());
  for (const Output& output : graph.outputs) parts.push_back(labeller.parts_of(output.value));
  return parts;
}

}  // namespace burnish
