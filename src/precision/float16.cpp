#include "precision/float16.h"

#include <algorithm>
#include <utility>

#include "ir/elements.h"
#include "ir/walk.h"
#include "ops/infer.h"
#include "precision/weights.h"

namespace burnish {
namespace {

constexpr std::string_view kHalfLayers[] = {"Conv", "ConvTranspose", "Gather", "Gemm", "MatMul"};
// These lose no more than one rounding.
constexpr std::string_view kHalfFollowers[] = {
    "Add",         "AveragePool", "Clip",      "Concat",  "Flatten", "Gelu", "GlobalAveragePool",
    "HardSigmoid", "HardSwish",   "LeakyRelu", "MaxPool", "Mul",     "Relu", "Reshape",
    "Sigmoid",     "Silu",        "Slice",     "Split",   "Squeeze", "Tanh", "Transpose",
    "Unsqueeze"};

bool is_single(const Graph& graph, ValueId id) {
  return id != kNoValue && graph[id].type.dtype == DType::kFloat32;
}

bool constants_fit_half(const Graph& graph, const Node& node) {
  return std::ranges::all_of(node.inputs, [&](ValueId id) {
    const Tensor* constant = is_single(graph, id) ? graph.constant(id) : nullptr;
    return !constant || constant->size() == 0 || fits_half(*constant);
  });
}

// Adds, to the nodes that are `chosen`, the followers that lie between them.
void choose_followers(const Graph& graph, std::vector<bool>& chosen) {
  const auto is_follower = [&](const Node& node) {
    return std::ranges::count(kHalfFollowers, node.op) > 0 && constants_fit_half(graph, node);
  };
  std::vector<bool> feeds_layer(graph.values.size());
  std::vector<bool> leads_on(graph.nodes.size());
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    const auto is_wanted = [&](ValueId id) { return is_single(graph, id) && feeds_layer[id]; };
    leads_on[index] = std::ranges::any_of(node.outputs, is_wanted) && is_follower(node);
    for (const ValueId id : node.inputs) {
      if (id != kNoValue && (chosen[index] || leads_on[index])) feeds_layer[id] = true;
    }
  }
  std::vector<bool> is_made_half(graph.values.size());
  const auto is_ready = [&](ValueId id) {
    return !is_single(graph, id) || graph.constant(id) || is_made_half[id];
  };
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (leads_on[index] && std::ranges::all_of(node.inputs, is_ready)) chosen[index] = true;
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) is_made_half[id] = chosen[index];
    }
  }
}

// Each float32 value exists as it was, in float16, or both. Casts come when they are needed.
class HalfWriter {
 public:
  explicit HalfWriter(Graph& graph)
      : graph_(graph), halves_(graph.values.size(), kNoValue), makers_(graph.values.size(), -1) {}

  void write(const std::vector<bool>& chosen) {
    size_t index = 0;
    for (Node& node : std::exchange(graph_.nodes, {})) {
      if (chosen[index++]) {
        narrow(node);
      } else {
        for (const ValueId id : node.inputs) widen(id);
      }
      graph_.nodes.push_back(std::move(node));
    }
    for (const Output& output : graph_.outputs) widen(output.value);
    graph_.compact();
  }

 private:
  void narrow(Node& node) {
    for (ValueId& id : node.inputs) {
      if (is_single(graph_, id)) id = half_of(id, node);
    }
    for (ValueId& id : node.outputs) {
      if (!is_single(graph_, id)) continue;
      makers_[id] = std::ssize(graph_.nodes);
      halves_[id] = graph_.add_value(graph_[id].name, {DType::kFloat16, graph_[id].type.shape});
      id = halves_[id];
    }
  }

  ValueId half_of(ValueId id, const Node& reader) {
    if (halves_[id] != kNoValue) return halves_[id];
    const Tensor* constant = graph_.constant(id);
    return halves_[id] =
               constant
                   ? graph_.add_constant(graph_[id].name, converted(*constant, DType::kFloat16))
                   : append_node(graph_, "Cast", {id}, cast_to(DType::kFloat16), reader.origins);
  }

  void widen(ValueId id) {
    const int64_t maker = id == kNoValue ? -1 : std::exchange(makers_[id], -1);
    if (maker < 0) return;
    graph_.nodes.push_back(
        {"Cast", {halves_[id]}, {id}, cast_to(DType::kFloat32), graph_.nodes[maker].origins});
  }

  Graph& graph_;
  std::vector<ValueId> halves_;
  // For a value that so far exists in float16 alone, the node that made it.
  std::vector<int64_t> makers_;
};

}  // namespace

std::string_view obstacle_to_float16(const Graph& graph, const Node& layer) {
  if (std::ranges::count(kHalfLayers, layer.op) == 0)
    return "this kind of layer computes in float32";
  return constants_fit_half(graph, layer) ? "" : "float16 cannot hold its weights";
}

Graph computed_in_float16(Graph graph, std::span<const Layer> layers,
                          const Assignment& assignment) {
  int part = 0;
  for_each_graph(graph, [&](Graph& one) {
    std::vector<bool> chosen(one.nodes.size());
    for (size_t i = 0; i < layers.size(); ++i) {
      if (layers[i].graph == part) chosen[layers[i].node] = assignment[i] != Precision::kFloat32;
    }
    choose_followers(one, chosen);
    HalfWriter(one).write(chosen);
    ++part;
  });
  return graph;
}

}  // namespace burnish
