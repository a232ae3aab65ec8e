// What lies between two layers is computed in their order of axes, so that no Transpose is left.
//
//   a = Transpose(x) {perm=[0,2,3,1]}
//   b = Pad(Relu(a), ...)                =>   y = Pad(Relu(x), ...)
//   y = Transpose(b) {perm=[0,3,1,2]}
//
// A node moves only if its inputs come from layers and its result goes to one. Formulas over the
// last axis, such as a layer norm's, so stay as the passes know them.
#include <algorithm>
#include <numeric>
#include <utility>

#include "formats/tensorflow/call.h"
#include "formats/tensorflow/finish.h"
#include "ir/elements.h"
#include "ir/walk.h"
#include "ops/axes.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "ops/op.h"
#include "ops/permutation.h"

namespace burnish::tensorflow {
namespace {

bool is_quantization(const Node& node) {
  return node.op == "QuantizeLinear" || node.op == "DequantizeLinear";
}

bool is_reduction(const Node& node) { return node.op.starts_with("Reduce"); }

class Mover {
 public:
  explicit Mover(Graph& graph)
      : graph_(graph),
        has_source_(graph.values.size()),
        twins_(graph.values.size(), kNoValue),
        renamed_(graph.values.size()) {
    std::iota(renamed_.begin(), renamed_.end(), 0);
  }

  void run() {
    std::vector<Node> nodes = std::exchange(graph_.nodes, {});
    const std::vector<bool> moves = choose(nodes);
    for (size_t index = 0; index < nodes.size(); ++index) {
      Node& node = nodes[index];
      if (is_to_first(node) && twins_[node.inputs[0]] != kNoValue) {
        renamed_[node.outputs[0]] = twins_[node.inputs[0]];
        continue;
      }
      for (ValueId& id : node.inputs) id = id == kNoValue ? id : renamed_[id];
      if (is_to_last(node)) twins_[node.outputs[0]] = node.inputs[0];
      moves[index] ? move(node) : graph_.nodes.push_back(std::move(node));
    }
    for (Output& output : graph_.outputs) output.value = renamed_[output.value];
  }

 private:
  int rank_of(const Node& node) const {
    return node.inputs.empty()
               ? -1
               : graph_[is_reduction(node) ? node.inputs[0] : node.outputs[0]].type.rank();
  }

  bool is_to_first(const Node& node) const {
    return node.op == "Transpose" && rank_of(node) >= 4 &&
           node.attributes.get<Ints>("perm", {}) == channels_first(rank_of(node));
  }

  bool is_to_last(const Node& node) const {
    return node.op == "Transpose" && rank_of(node) >= 4 &&
           node.attributes.get<Ints>("perm", {}) == inverse(channels_first(rank_of(node)));
  }

  bool is_global_pool(const Node& node) const {
    const Tensor* axes = is_reduction(node) ? graph_.constant(node.input(1)) : nullptr;
    if (!axes || rank_of(node) < 4) return false;
    Ints spatial = all_axes(rank_of(node) - 1);
    spatial.erase(spatial.begin());
    return reduce_axes(node.attributes, axes, rank_of(node)) == spatial;
  }

  // The inputs that are laid out like the result. None if the node cannot move.
  std::span<const ValueId> operands(const Node& node) const {
    if (rank_of(node) < 4) return {};
    if (node.op == "Concat" || op_of(node).kind == OpKind::kElementwise) {
      return is_quantization(node) ? std::span(node.inputs).first(1) : node.inputs;
    }
    const bool lists_axes =
        graph_.constant(node.input(3)) ||
        (!node.has_input(3) && (node.op == "Pad" || graph_.constant(node.input(1))));
    const bool can_move = node.op == "Resize" || node.op == "Split" || is_quantization(node) ||
                          is_global_pool(node) ||
                          ((node.op == "Pad" || node.op == "Slice") && lists_axes);
    return std::span(node.inputs).first(can_move ? 1 : 0);
  }

  bool is_single(ValueId id) const { return id == kNoValue || graph_[id].type.rank() == 0; }

  // Pads and quantization belong to the layer that follows, wherever their input comes from.
  bool can_move(const Node& node) const {
    const std::span<const ValueId> inputs = operands(node);
    if (inputs.empty()) return false;
    if (node.op == "Pad" || is_quantization(node)) return true;
    const auto is_free = [&](ValueId id) { return is_single(id) || graph_.constant(id); };
    return !std::ranges::all_of(inputs, is_free) && std::ranges::all_of(inputs, [&](ValueId id) {
      return is_free(id) || (has_source_[id] && graph_[id].type.rank() == rank_of(node));
    });
  }

  std::vector<bool> choose(const std::vector<Node>& nodes) {
    std::vector<bool> moves;
    for (const Node& node : nodes) {
      moves.push_back(can_move(node));
      for (const ValueId id : node.outputs) has_source_[id] = moves.back() || is_to_last(node);
    }
    std::vector<bool> is_wanted(graph_.values.size());
    for (size_t index = nodes.size(); index-- > 0;) {
      const Node& node = nodes[index];
      if (is_to_first(node)) is_wanted[node.inputs[0]] = true;
      moves[index] =
          moves[index] &&
          (is_global_pool(node) ||
           std::ranges::any_of(node.outputs, [&](ValueId id) -> bool { return is_wanted[id]; }));
      if (!moves[index]) continue;
      for (const ValueId id : operands(node)) {
        if (id != kNoValue) is_wanted[id] = true;
      }
    }
    return moves;
  }

  ValueId twin_of(ValueId id, int rank, const Node& reader) {
    if (is_single(id)) return id;
    if (id < std::ssize(twins_) && twins_[id] != kNoValue) return twins_[id];
    const Attributes order = {{"perm", channels_first(rank)}};
    const Tensor* constant = graph_.constant(id);
    if (!constant) return append_node(graph_, "Transpose", {id}, order, reader.origins);
    Shape shape = constant->shape();
    shape.insert(shape.begin(), rank - shape.size(), 1);
    return graph_.add_constant(graph_[id].name,
                               evaluate("Transpose", {constant->reshaped(shape)}, order));
  }

  void move_axes(Node& node, int rank) {
    const Ints places = inverse(channels_first(rank));
    const auto moved = [&](Ints axes) {
      for (int64_t& axis : axes) axis = places[normalize_axis(axis, rank)];
      return axes;
    };
    Attributes& attributes = node.attributes;
    if (attributes.has("axis")) attributes.set("axis", moved({attributes.get<int64_t>("axis")})[0]);
    if (node.op == "Resize") attributes.set("axes", moved(attributes.get<Ints>("axes")));
    if (node.op != "Pad" && node.op != "Slice" && !is_reduction(node)) return;
    const size_t slot = is_reduction(node) ? 1 : 3;
    node.inputs.resize(std::max(node.inputs.size(), slot + 1), kNoValue);
    const Tensor* given = graph_.constant(node.inputs[slot]);
    const int count = given || node.op == "Pad"
                          ? rank
                          : static_cast<int>(graph_.constant(node.inputs[1])->size());
    node.inputs[slot] =
        graph_.add_constant("axes", ints_tensor(moved(given ? to_ints(*given) : all_axes(count))));
  }

  // The old results are still computed, from the new ones, until they turn out to be unread.
  void move(const Node& node) {
    const int rank = rank_of(node);
    Node twin = node;
    for (size_t i = 0; i < operands(node).size(); ++i) {
      twin.inputs[i] = twin_of(node.inputs[i], rank, node);
    }
    move_axes(twin, rank);
    const bool keeps_rank = graph_[node.outputs[0]].type.rank() == rank;
    for (ValueId& id : twin.outputs) {
      if (keeps_rank) id = twins_[id] = graph_.add_value(graph_[id].name);
    }
    infer_node(graph_, graph_.nodes.emplace_back(std::move(twin)));
    for (size_t i = 0; keeps_rank && i < node.outputs.size(); ++i) {
      graph_.nodes.push_back({"Transpose",
                              {twins_[node.outputs[i]]},
                              {node.outputs[i]},
                              {{"perm", inverse(channels_first(rank))}},
                              node.origins});
    }
  }

  Graph& graph_;
  // Whether a value can be had with its channels first for free, and that value once it exists.
  std::vector<bool> has_source_;
  std::vector<ValueId> twins_;
  std::vector<ValueId> renamed_;
};

}  // namespace

void keep_channels_first(Graph& graph) {
  for_each_graph(graph, [](Graph& part) { Mover(part).run(); });
}

}  // namespace burnish::tensorflow
