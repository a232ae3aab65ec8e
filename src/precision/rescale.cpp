#include "precision/rescale.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "ops/axes.h"
#include "ops/op.h"

namespace burnish {
namespace {

// These commute with a positive factor for each element, and the next ones with one for each
// position along axis 1.
constexpr std::string_view kHomogeneous[] = {"Identity", "LeakyRelu", "Relu"};
constexpr std::string_view kPools[] = {"AveragePool", "GlobalAveragePool", "GlobalMaxPool",
                                       "MaxPool"};

}  // namespace

// Spreads from one value to all that must be divided with it.
class Rescaler::Search {
 public:
  explicit Search(const Rescaler& rescaler) : in_(rescaler), graph_(rescaler.graph_) {}

  std::optional<Rescaling> run(ValueId start, int axis) {
    if (!reach(start, normalize_axis(axis, graph_[start].type.rank()))) return std::nullopt;
    // Visits add to the list.
    size_t visited = 0;
    while (visited < result_.values.size()) {
      const auto [value, at] = result_.values[visited++];
      if (in_.producers_[value] < 0 || !visit_producer(in_.producers_[value], at)) {
        return std::nullopt;
      }
      for (const Port reader : in_.readers_[value]) {
        if (reader.node == kOutside || !visit_reader(reader, at)) return std::nullopt;
      }
    }
    return std::move(result_);
  }

 private:
  bool reach(ValueId value, int axis) {
    const auto known = std::ranges::find(result_.values, value, &std::pair<ValueId, int>::first);
    if (known != result_.values.end()) return known->second == axis;
    result_.values.emplace_back(value, axis);
    return axis < graph_[value].type.rank();
  }

  bool is_channel_axis(const Layer& layer, ValueId value, int axis) const {
    return axis == normalize_axis(layer.channel_axis(), graph_[value].type.rank());
  }

  bool visit_producer(int index, int axis) {
    const Node& node = graph_.nodes[index];
    const int last = graph_[node.outputs[0]].type.rank() - 1;
    if (const Layer* layer = in_.layer_at_[index]) {
      if (!is_channel_axis(*layer, node.outputs[0], axis)) return false;
      result_.edits.push_back({{index, 1}, layer->output_axis});
      // Both Conv and Gemm have their bias along its last axis.
      return !node.has_input(2) || divide_constant({index, 2}, 1, layer->outputs, 2);
    }
    if (node.op == "LayerNormalization") {
      const Dim size = graph_[node.outputs[0]].type.shape.value().back();
      if (axis != last || !size.is_constant() || node.outputs.size() > 1) return false;
      return divide_constant({index, 1}, 0, size.value(), 1) &&
             (!node.has_input(2) || divide_constant({index, 2}, 0, size.value(), 1));
    }
    return pass_through(index, axis);
  }

  bool visit_reader(Port reader, int axis) {
    const Node& node = graph_.nodes[reader.node];
    if (op_of(node).kind == OpKind::kShapeQuery) return true;
    const Layer* layer = in_.layer_at_[reader.node];
    if (!layer) return pass_through(reader.node, axis);
    if (reader.input != 0 || !is_channel_axis(*layer, layer->input, axis)) return false;
    const int channels = layer->kind == LayerKind::kDepthwise ? 0 : 1 - layer->output_axis;
    result_.edits.push_back({{reader.node, 1}, channels, /*multiplies=*/true});
    return true;
  }

  // For a node whose inputs and output are all divided.
  bool pass_through(int index, int axis) {
    if (!passed_.insert(index).second) return true;
    const Node& node = graph_.nodes[index];
    if (node.outputs.size() != 1 || node.outputs[0] == kNoValue) return false;
    const Type& output = graph_[node.outputs[0]].type;
    if (!reach(node.outputs[0], axis)) return false;
    const Dims& shape = output.shape.value();
    // Whether `id` has the output's channels in the same place.
    const auto is_aligned = [&](ValueId id) {
      const Type& type = graph_[id].type;
      return axis < type.rank() && shape[axis].is_constant() && (*type.shape)[axis] == shape[axis];
    };

    if (node.op == "Add") {
      for (const size_t input : {0, 1}) {
        const ValueId id = node.inputs[input];
        const bool follows =
            graph_.constant(id)
                ? shape[axis].is_constant() &&
                      divide_constant({index, input}, axis, shape[axis].value(), output.rank())
                : graph_[id].type.rank() == output.rank() && is_aligned(id) && reach(id, axis);
        if (!follows) return false;
      }
      return true;
    }
    if (!is_aligned(node.inputs[0])) return false;
    const bool flattens = op_of(node).kind == OpKind::kView && axis == 1 &&
                          graph_[node.inputs[0]].type.shape.value()[0] == shape[0];
    const bool commutes = std::ranges::count(kHomogeneous, node.op) > 0 ||
                          (axis == 1 && std::ranges::count(kPools, node.op) > 0);
    return (commutes || flattens) && reach(node.inputs[0], axis);
  }

  // The constant broadcasts to `rank` axes, and must have all `size` elements along `axis` of them.
  bool divide_constant(Port port, int axis, int64_t size, int rank) {
    const Tensor* constant = graph_.constant(graph_.nodes[port.node].inputs[port.input]);
    if (!constant || constant->dtype() != DType::kFloat32 || constant->rank() > rank) return false;
    const int own = axis - (rank - constant->rank());
    if (own < 0 || constant->shape()[own] != size) return false;
    result_.edits.push_back({port, own});
    return true;
  }

  const Rescaler& in_;
  const Graph& graph_;
  Rescaling result_;
  std::set<int> passed_;
};

Rescaler::Rescaler(const Graph& graph, std::span<const Layer> layers)
    : graph_(graph),
      producers_(find_producers(graph)),
      readers_(find_readers(graph)),
      layer_at_(graph.nodes.size()) {
  for (const Layer& layer : layers) {
    // Shared weights would have to be stored once for each reader.
    if (layer.graph == 0 && layer.kind != LayerKind::kOther && !layer.shares_weights) {
      layer_at_[layer.node] = &layer;
    }
  }
}

std::optional<Rescaling> Rescaler::find(ValueId value, int axis) const {
  return Search(*this).run(value, axis);
}

void Rescaling::apply(std::span<const float> divisors, Graph& graph) const {
  for (const Edit& edit : edits) {
    ValueId& id = graph.nodes[edit.port.node].inputs[edit.port.input];
    Tensor scaled = graph.constant(id)->clone();
    const AxisSplit split = split_at(scaled.shape(), edit.axis);
    float* element = scaled.values<float>().data();
    for (int64_t outer = 0; outer < split.outer; ++outer) {
      for (const float divisor : divisors) {
        const float factor = edit.multiplies ? divisor : 1 / divisor;
        for (int64_t inner = 0; inner < split.inner; ++inner) *element++ *= factor;
      }
    }
    id = graph.add_constant(graph[id].name, std::move(scaled));
  }
}

}  // namespace burnish
