// Joins a forward and a backward LSTM, GRU or RNN over one sequence. The joint operator projects
// the inputs in one product and runs both directions at once.
//
//   f = LSTM(x, wf, rf)                            t = LSTM(x, w, r) {direction="bidirectional"}
//   b = LSTM(x, wb, rb) {direction="reverse"}  =>  f = Slice(t, [0], [1], [1])
//                                                  b = Slice(t, [1], [2], [1])
//
// The backward one may also be a forward one over a reversed copy of the sequence.
#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "ir/elements.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "ops/recurrent.h"
#include "ops/rules.h"
#include "passes/passes.h"

namespace burnish {
namespace {

using enum Recurrence::Input;

// A node of one direction.
struct Half {
  int index = 0;
  ValueId sequence = kNoValue;
  bool backward = false;
  // Whether it reads, and writes, the steps in reverse order.
  bool mirrored = false;
};

struct Pair {
  Half forward;
  Half backward;
  // The nodes between the two that the later one needs, which move in front of both.
  std::set<int> hoisted;
};

class Matcher {
 public:
  explicit Matcher(const Graph& graph) : graph_(graph), producers_(find_producers(graph)) {}

  // By the index of their earlier node.
  std::map<int, Pair> pairs() const {
    std::map<int, Pair> pairs;
    std::map<std::pair<ValueId, bool>, Half> waiting;
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      const std::optional<Half> half = as_half(index);
      if (!half) continue;
      const auto other = waiting.find({half->sequence, !half->backward});
      std::optional<std::set<int>> hoisted;
      if (other != waiting.end() &&
          are_alike(graph_.nodes[index], graph_.nodes[other->second.index])) {
        hoisted = needed_since(other->second.index, index);
      }
      if (!hoisted) {
        waiting[{half->sequence, half->backward}] = *half;
        continue;
      }
      const Half first = waiting.extract(other).mapped();
      pairs[first.index] = {first.backward ? *half : first, first.backward ? first : *half,
                            *hoisted};
    }
    return pairs;
  }

 private:
  std::optional<Half> as_half(int index) const {
    const Node& node = graph_.nodes[index];
    if (!is_recurrent(node.op) || !graph_[node.inputs[kR]].type.static_shape()) return std::nullopt;
    const Recurrence net(node);
    if (net.directions != 1 || !net.has_default_functions) return std::nullopt;
    const int source = producers_[node.inputs[kX]];
    if (!net.reversed && !node.has_input(kLengths) && source >= 0 &&
        reverses_steps(graph_.nodes[source])) {
      return Half{index, graph_.nodes[source].inputs[0], true, true};
    }
    return Half{index, node.inputs[kX], net.reversed};
  }

  bool reverses_steps(const Node& node) const {
    const auto only = [&](size_t index) -> std::optional<int64_t> {
      const Tensor* list = graph_.constant(node.input(index));
      return list && list->size() == 1 ? std::optional(to_ints(*list)[0]) : std::nullopt;
    };
    if (node.op != "Slice" || only(1) != -1 || only(3) != 0 || only(4) != -1) return false;
    const auto& shape = graph_[node.inputs[0]].type.shape;
    const bool known = shape && shape->front().is_constant();
    return only(2).value_or(0) < -(known ? shape->front().value() : kBeyondAnySize);
  }

  bool are_alike(const Node& a, const Node& b) const {
    const auto settings = [](const Node& node) {
      const Recurrence net(node);
      return std::tuple(net.cell, net.clip, net.input_forget, net.linear_before_reset);
    };
    for (const size_t input : {kBias, kInitialH, kInitialC, kPeepholes}) {
      if (a.has_input(input) != b.has_input(input)) return false;
    }
    return settings(a) == settings(b) && a.input(kLengths) == b.input(kLengths) &&
           graph_[a.inputs[kR]].type == graph_[b.inputs[kR]].type;
  }

  // Nothing if node `last` depends on a recurrent node from `first` on, or on too many others.
  std::optional<std::set<int>> needed_since(int first, int last) const {
    constexpr size_t kMaxHoisted = 256;
    std::set<int> needed;
    for (std::vector<int> open = {last}; !open.empty();) {
      const Node& node = graph_.nodes[open.back()];
      open.pop_back();
      for (const ValueId id : node.inputs) {
        const int producer = id == kNoValue ? -1 : producers_[id];
        if (producer < first || !needed.insert(producer).second) continue;
        if (is_recurrent(graph_.nodes[producer].op) || needed.size() > kMaxHoisted)
          return std::nullopt;
        open.push_back(producer);
      }
    }
    return needed;
  }

  const Graph& graph_;
  std::vector<int> producers_;
};

ValueId stack(Graph& graph, ValueId forward, ValueId backward, const Node& reader) {
  if (forward == kNoValue) return kNoValue;
  const Attributes first_axis = {{"axis", int64_t{0}}};
  if (!graph.constant(forward) || !graph.constant(backward)) {
    return append_node(graph, "Concat", {forward, backward}, first_axis, reader.origins);
  }
  return graph.add_constant(
      graph[forward].name,
      evaluate("Concat", {*graph.constant(forward), *graph.constant(backward)}, first_axis));
}

// Makes the outputs of `half` out of those of the joint node.
void pick_direction(Graph& graph, const Node& half, const Half& role,
                    const std::vector<ValueId>& joint) {
  for (size_t i = 0; i < half.outputs.size(); ++i) {
    if (half.outputs[i] == kNoValue) continue;
    const int64_t direction = role.backward ? 1 : 0;
    std::vector<Ints> lists = {{direction}, {direction + 1}, {i == 0 ? 1 : 0}};
    if (i == 0 && role.mirrored) lists = {{-1, 1}, {INT64_MIN, 2}, {0, 1}, {-1, 1}};
    Node slice = {"Slice", {joint[i]}, {half.outputs[i]}, {}, half.origins};
    for (const Ints& list : lists)
      slice.inputs.push_back(graph.add_constant("direction", ints_tensor(list)));
    infer_node(graph, slice);
    graph.nodes.push_back(std::move(slice));
  }
}

void append_joint(Graph& graph, const Node& forward, const Node& backward, const Pair& pair) {
  Node joint = forward;
  joint.merge_origins(backward);
  joint.attributes.set("direction", "bidirectional");
  joint.attributes.erase("activations");
  for (size_t input = kW; input < joint.inputs.size(); ++input) {
    if (input != kLengths)
      joint.inputs[input] = stack(graph, forward.inputs[input], backward.input(input), joint);
  }
  std::vector<ValueId> outputs(std::max(forward.outputs.size(), backward.outputs.size()));
  for (ValueId& id : outputs) id = graph.add_value(cat("{}_{}", joint.op, graph.values.size()));
  joint.outputs = outputs;
  infer_node(graph, joint);
  graph.nodes.push_back(std::move(joint));
  pick_direction(graph, forward, pair.forward, outputs);
  pick_direction(graph, backward, pair.backward, outputs);
}

}  // namespace

int fuse_bidirectional(Graph& graph) {
  const std::map<int, Pair> pairs = Matcher(graph).pairs();
  if (pairs.empty()) return 0;
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  const auto keep = [&](int index) {
    if (!nodes[index].op.empty()) graph.nodes.push_back(std::exchange(nodes[index], {}));
  };
  for (int index = 0; index < std::ssize(nodes); ++index) {
    const auto found = pairs.find(index);
    if (found == pairs.end()) {
      keep(index);
      continue;
    }
    const Pair& pair = found->second;
    std::ranges::for_each(pair.hoisted, keep);
    append_joint(graph, std::exchange(nodes[pair.forward.index], {}),
                 std::exchange(nodes[pair.backward.index], {}), pair);
  }
  infer_types(graph);
  strip_unused_nodes(graph);
  graph.compact();
  return static_cast<int>(pairs.size());
}

}  // namespace burnish
