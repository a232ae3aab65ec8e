#include "optimize/parts.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ops/evaluate.h"
#include "ops/infer.h"
#include "ops/op.h"

namespace burnish {
namespace {

// A wider concatenation stacks like things, such as time steps, each too small to judge alone.
constexpr size_t kMaxWidth = 16;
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
  std::optional<Shape> shape_of(ValueId id) const { return graph_[id].type.static_shape(); }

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
    const auto is_static = [&](ValueId id) { return id == kNoValue || shape_of(id); };
    return depth < kMaxDepth && count_ < kMaxParts && node.inputs.size() <= kMaxWidth &&
           std::ranges::all_of(node.inputs, is_static);
  }

  Tensor label(ValueId id, int depth) {
    const Shape shape = shape_of(id).value_or(Shape{});
    if (producers_[id] >= 0 && can_look_into(graph_.nodes[producers_[id]], depth)) {
      const Node& node = graph_.nodes[producers_[id]];
      if (node.op == "Concat" || node.op == "Transpose") {
        Tensors inputs;
        for (const ValueId input : node.inputs) inputs.push_back(label(input, depth + 1));
        return evaluate(node.op, inputs, node.attributes);
      }
      if (const ValueId input = passed_through(node); input != kNoValue) {
        return label(input, depth + 1).reshaped(shape);
      }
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
