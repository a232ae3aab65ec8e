#include "lower/conversions.h"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/elements.h"
#include "lower/expansion.h"
#include "lower/links.h"
#include "lower/lower.h"
#include "ops/op.h"

namespace burnish {
namespace {

constexpr std::string_view kQuantize = "QuantizeLinear";
constexpr std::string_view kDequantize = "DequantizeLinear";
constexpr int kMostMoves = 8;

bool has_one_scale(const Graph& graph, const Node* node, std::string_view op) {
  if (!node || node->op != op || node->attributes.get<int64_t>("precision", 0) > 1) return false;
  DType wide = graph[node->inputs[0]].type.dtype;
  DType narrow = graph[node->outputs[0]].type.dtype;
  if (op == kDequantize) std::swap(wide, narrow);
  const Type& scale = graph[node->inputs[1]].type;
  return wide == DType::kFloat32 && size_of(narrow) == 1 && scale.dtype == DType::kFloat32 &&
         scale.rank() <= 1 && scale.shape && product(*scale.shape) == 1;
}

bool only_moves(const Node& node) {
  return node.outputs.size() == 1 && (op_of(node).kind == OpKind::kView || node.op == "Transpose");
}

double scalar_at(const Graph& graph, const Node& node, size_t input) {
  return node.has_input(input) ? to_doubles(*graph.constant(node.inputs[input]))[0] : 0;
}

// Builds the graph again, node by node.
class Mover {
 public:
  explicit Mover(Graph& graph)
      : graph_(graph), uses_(count_uses(graph)), same_(graph.values.size(), kNoValue) {}

  void add(Node node) {
    for (ValueId& input : node.inputs) input = resolve(input);
    if (has_fixed_levels(graph_, &node, kDequantize)) make_unsigned(node);
    if (!sink_widening(node) && !cancel_pair(node) && !hoist_rounding(node)) keep(std::move(node));
  }

  ValueId resolve(ValueId id) const {
    return id != kNoValue && same_[id] != kNoValue ? same_[id] : id;
  }

 private:
  // The pointer lasts until the next node is kept.
  const Node* producer(ValueId id) const {
    return id < std::ssize(producers_) && producers_[id] >= 0 ? &graph_.nodes[producers_[id]]
                                                              : nullptr;
  }

  void keep(Node node) {
    producers_.resize(graph_.values.size(), -1);
    same_.resize(graph_.values.size(), kNoValue);
    for (const ValueId output : node.outputs) {
      if (output != kNoValue) producers_[output] = static_cast<int>(graph_.nodes.size());
    }
    graph_.nodes.push_back(std::move(node));
  }

  // A copy of `node` that reads `input` and has an output of its own.
  Node applied_to(Node node, ValueId input) {
    node.inputs[0] = input;
    node.outputs = {graph_.add_value(graph_[node.outputs[0]].name)};
    infer_node(graph_, node);
    return node;
  }

  ValueId emit(Node node) {
    const ValueId output = node.outputs[0];
    keep(std::move(node));
    return output;
  }

  ValueId constant(DType dtype, double value) {
    return graph_.add_constant("constant", scalar_tensor(dtype, value));
  }

  void shift_zero_point(Node& node) {
    const double zero = scalar_at(graph_, node, 2);
    node.inputs.resize(3);
    node.inputs[2] = constant(DType::kUint8, zero - INT8_MIN);
    node.attributes.erase("output_dtype");
  }

  // The kernels take unsigned inputs, and those are the signed ones plus 128.
  void make_unsigned(Node& widening) {
    const ValueId x = widening.inputs[0];
    if (graph_[x].type.dtype != DType::kInt8 || graph_.constant(x)) return;
    widening.inputs[0] = as_unsigned(x, widening, kMostMoves);
    shift_zero_point(widening);
  }

  // Rounds afresh what was rounded to x, at most `moves` reshapes ago. Failing that, converts x.
  ValueId as_unsigned(ValueId x, const Node& reader, int moves) {
    if (const auto found = unsigned_.find(x); found != unsigned_.end()) return found->second;
    Node maker = producer(x) ? *producer(x) : Node();
    if (moves > 0 && producer(x) && only_moves(maker)) {
      return unsigned_[x] =
                 emit(applied_to(maker, as_unsigned(maker.inputs[0], reader, moves - 1)));
    }
    if (!has_fixed_levels(graph_, producer(x), kQuantize)) {
      const ValueId one = constant(DType::kFloat32, 1);
      maker = {std::string(kDequantize), {x, one}, reader.outputs, {}, reader.origins};
      maker.inputs[0] = emit(applied_to(maker, x));
      maker.op = kQuantize;
    }
    shift_zero_point(maker);
    maker = applied_to(maker, maker.inputs[0]);
    same_.resize(graph_.values.size(), kNoValue);
    add(maker);
    return unsigned_[x] = resolve(maker.outputs[0]);
  }

  bool is_fixed(const Node* node, std::string_view op) const {
    return has_fixed_levels(graph_, node, op) &&
           graph_[op == kQuantize ? node->outputs[0] : node->inputs[0]].type.dtype == DType::kUint8;
  }

  // The kernel takes four channels at a time.
  bool pools_bytes(const Node* node) const {
    if (!node || node->op != "cpu.MaxPool" || !graph_[node->inputs[0]].type.shape) return false;
    const Dim& channels = graph_[node->inputs[0]].type.shape->back();
    return channels.is_constant() && channels.value() % 4 == 0;
  }

  bool sink_widening(const Node& node) {
    const bool moves = only_moves(node);
    if (!moves && !pools_bytes(&node)) return false;
    const Node* source = producer(node.inputs[0]);
    if (!is_fixed(source, kDequantize) &&
        !(moves && casts(graph_, source, DType::kBFloat16, DType::kFloat32))) {
      return false;
    }
    Node widening = *source;
    widening.inputs[0] = moved(node, widening.inputs[0]);
    widening.outputs = node.outputs;
    keep(std::move(widening));
    return true;
  }

  // An image's three planes are interleaved faster as floats, before they are rounded.
  ValueId moved(const Node& move, ValueId narrow) {
    const std::optional<Dims>& shape = graph_[move.outputs[0]].type.shape;
    const bool interleaves =
        move.op == "Transpose" && shape && !shape->empty() && shape->back() == 3;
    if (!interleaves || !is_fixed(producer(narrow), kQuantize)) {
      return emit(applied_to(move, narrow));
    }
    const Node rounding = *producer(narrow);
    return emit(applied_to(rounding, emit(applied_to(move, rounding.inputs[0]))));
  }

  bool cancel_pair(const Node& node) {
    if (!is_fixed(&node, kQuantize)) return false;
    const Node* source = producer(node.inputs[0]);
    if (!is_fixed(source, kDequantize) ||
        scalar_at(graph_, node, 1) != scalar_at(graph_, *source, 1) ||
        scalar_at(graph_, node, 2) != scalar_at(graph_, *source, 2)) {
      return false;
    }
    same_[node.outputs[0]] = source->inputs[0];
    return true;
  }

  // Rounding keeps the order of numbers, so it may as well come before taking their largest.
  bool hoist_rounding(const Node& node) {
    if (!is_fixed(&node, kQuantize)) return false;
    const ValueId pooled = node.inputs[0];
    if (!pools_bytes(producer(pooled)) || uses_[pooled] != 1) return false;
    Node pool = *producer(pooled);
    pool.inputs[0] = emit(applied_to(node, pool.inputs[0]));
    pool.outputs = node.outputs;
    keep(std::move(pool));
    return true;
  }

  Graph& graph_;
  std::vector<int> uses_;
  std::vector<int> producers_;
  // For a value whose node was dropped, the one that stands for it.
  std::vector<ValueId> same_;
  std::map<ValueId, ValueId> unsigned_;
};

}  // namespace

bool widens_bytes(const Graph& graph, const Node* node) {
  return has_one_scale(graph, node, kDequantize);
}

bool has_fixed_levels(const Graph& graph, const Node* node, std::string_view op) {
  if (!has_one_scale(graph, node, op) || !graph.constant(node->inputs[1]) ||
      (node->has_input(2) && !graph.constant(node->inputs[2]))) {
    return false;
  }
  // The kernels multiply by its inverse, and take 255 steps of it to be finite.
  const double scale = scalar_at(graph, *node, 1);
  return scale > 1e-30 && scale < 1e30;
}

bool casts(const Graph& graph, const Node* node, DType from, DType to) {
  return node && node->op == "Cast" && graph[node->inputs[0]].type.dtype == from &&
         graph[node->outputs[0]].type.dtype == to;
}

bool widens_constant(const Graph& graph, const Node& node) {
  return (node.op == "Cast" || node.op == kDequantize) &&
         std::ranges::all_of(node.inputs,
                             [&](ValueId id) { return id == kNoValue || graph.constant(id); });
}

std::vector<bool> find_narrow_weights(const Graph& graph) {
  // Backwards, so that all readers of a value have had their say before it is passed on.
  std::vector<bool> only_weights(graph.values.size(), true);
  std::vector<bool> narrow(graph.values.size());
  for (const Output& output : graph.outputs) only_weights[output.value] = false;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (!node->has_input(i)) continue;
      const bool matrix = graph[node->inputs[i]].type.rank() == 2;
      const bool multiplies =
          node->op == "Conv" || (matrix && (node->op == "MatMul" || node->op == "Gemm"));
      const bool flips = matrix && node->op == "Transpose" && only_weights[node->outputs[0]];
      if (!(multiplies && i == 1) && !flips) only_weights[node->inputs[i]] = false;
    }
    if (node->op == "Cast" || node->op == kDequantize) {
      const ValueId output = node->outputs[0];
      narrow[output] = only_weights[output] && graph[output].type.dtype == DType::kFloat32 &&
                       size_of(graph[node->inputs[0]].type.dtype) < sizeof(float);
    }
  }
  return narrow;
}

void erase_unused_conversions(Graph& graph) {
  constexpr std::string_view kConversions[] = {kQuantize,      kDequantize, "Cast",
                                               "RoundToBytes", "Mul",       "cpu.MaxPool"};
  std::vector<int> uses = count_uses(graph);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool converts = std::ranges::count(kConversions, node->op) > 0 ||
                          (only_moves(*node) && graph[node->outputs[0]].type.dtype == DType::kInt8);
    if (!converts || uses[node->outputs[0]] > 0) continue;
    for (const ValueId input : std::exchange(*node, {}).inputs) {
      if (input != kNoValue) --uses[input];
    }
  }
  erase_emptied_nodes(graph);
}

void move_conversions(Graph& graph) {
  Mover mover(graph);
  for (Node& node : std::exchange(graph.nodes, {})) mover.add(std::move(node));
  for (Output& output : graph.outputs) output.value = mover.resolve(output.value);
  erase_unused_conversions(graph);
}

}  // namespace burnish
