#include "precision/layers.h"

#include <algorithm>
#include <utility>

#include "ir/walk.h"
#include "ops/lowered.h"
#include "precision/census.h"
#include "precision/weights.h"
#include "tune/stint.h"

namespace burnish {
namespace {

// A smaller table is more likely a list of settings than something learned.
constexpr int64_t kSmallestTable = 1024;

class LayerFinder {
 public:
  explicit LayerFinder(const Graph& graph) : graph_(graph), readers_(find_readers(graph)) {}

  std::optional<Layer> layer_at(int index) const {
    const Node& node = graph_.nodes[index];
    const std::vector<size_t> inputs = weight_inputs(graph_, node);
    if (inputs.empty()) return std::nullopt;
    const Tensor& weights = *graph_.constant(node.inputs[inputs[0]]);
    if (inputs[0] == 0 && weights.size() < kSmallestTable) return std::nullopt;

    Layer layer = {.node = index, .origin = first_origin(graph_, node)};
    if (inputs[0] != 1 || graph_[node.inputs[0]].type.rank() < 1) return layer;
    if (node.op == "Conv") read_conv(node, weights.shape(), layer);
    if (node.op == "MatMul" || node.op == "Gemm") read_dense(node, weights.shape(), layer);
    if (layer.kind == LayerKind::kOther) return layer;

    layer.input = node.inputs[0];
    layer.shares_weights = readers_[node.inputs[1]].size() > 1;
    if (is_bias(node.input(2), layer) && node.attributes.get<float>("alpha", 1) == 1 &&
        node.attributes.get<float>("beta", 1) == 1) {
      layer.bias = {index, 2};
    }
    follow_tail(layer);
    return layer;
  }

 private:
  static void read_conv(const Node& node, const Shape& shape, Layer& layer) {
    const auto groups = node.attributes.get<int64_t>("group", 1);
    layer.outputs = shape[0];
    layer.channels = shape[1];
    layer.taps = element_count(std::span(shape).subspan(2));
    if (groups == 1) {
      layer.kind = layer.taps == 1 ? LayerKind::kPointwise : LayerKind::kWindow;
    } else if (groups == layer.outputs && layer.channels == 1) {
      layer.kind = LayerKind::kDepthwise;
    }
  }

  static void read_dense(const Node& node, const Shape& shape, Layer& layer) {
    if (shape.size() != 2 || node.attributes.get<int64_t>("transA", 0) != 0) return;
    layer.kind = LayerKind::kDense;
    layer.output_axis = node.attributes.get<int64_t>("transB", 0) != 0 ? 0 : 1;
    layer.outputs = shape[layer.output_axis];
    layer.channels = shape[1 - layer.output_axis];
  }

  // Whether `id` is a vector with an element for each output channel.
  bool is_bias(ValueId id, const Layer& layer) const {
    const Tensor* constant = graph_.constant(id);
    return constant && constant->rank() > 0 && constant->size() == layer.outputs &&
           constant->shape().back() == layer.outputs;
  }

  void follow_tail(Layer& layer) const {
    layer.result = graph_.nodes[layer.node].outputs[0];
    bool has_residual = false;
    while (readers_[layer.result].size() == 1 && readers_[layer.result][0].node != kOutside) {
      const Port reader = readers_[layer.result][0];
      const Node& next = graph_.nodes[reader.node];
      const bool is_activation = reader.input == 0 && Activation::of(graph_, next);
      if (!is_activation) {
        if (next.op != "Add" || has_residual) return;
        const Port other = {reader.node, 1 - reader.input};
        const ValueId addend = next.inputs[other.input];
        has_residual = !graph_.constant(addend);
        if (has_residual && graph_[addend].type.shape != graph_[layer.result].type.shape) return;
        if (layer.kind == LayerKind::kDense && !layer.bias && is_bias(addend, layer) &&
            graph_.nodes[layer.node].op == "MatMul") {
          layer.bias = other;
        }
      }
      layer.tail.push_back(reader.node);
      layer.result = next.outputs[0];
      if (is_activation) return;
    }
  }

  const Graph& graph_;
  Readers readers_;
};

}  // namespace

std::vector<Layer> find_layers(const Graph& graph, std::span<const Tensor> sample) {
  const std::vector<std::vector<double>> work = count_multiply_adds(graph, sample);
  const std::vector<const Graph*> graphs = graphs_in(graph);
  std::vector<Layer> layers;
  for (int part = 0; part < std::ssize(graphs); ++part) {
    const LayerFinder finder(*graphs[part]);
    for (int node = 0; node < std::ssize(graphs[part]->nodes); ++node) {
      std::optional<Layer> layer = finder.layer_at(node);
      if (!layer) continue;
      layer->graph = part;
      layer->multiply_adds = work[part][node];
      layers.push_back(std::move(*layer));
    }
  }
  return layers;
}

Readers find_readers(const Graph& graph) {
  Readers readers(graph.values.size());
  for (int node = 0; node < std::ssize(graph.nodes); ++node) {
    const std::vector<ValueId>& inputs = graph.nodes[node].inputs;
    for (size_t input = 0; input < inputs.size(); ++input) {
      if (inputs[input] != kNoValue) readers[inputs[input]].push_back({node, input});
    }
  }
  for (const Output& output : graph.outputs) readers[output.value].push_back({kOutside});
  return readers;
}

std::vector<const Graph*> graphs_in(const Graph& graph) {
  std::vector<const Graph*> graphs;
  for_each_graph(graph, [&](const Graph& part) { graphs.push_back(&part); });
  return graphs;
}

}  // namespace burnish
