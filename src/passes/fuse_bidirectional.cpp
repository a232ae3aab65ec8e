// Joins a forward and a backward LSTM, GRU or RNN over one sequence. The joint operator projects
// the inputs in one product and runs both directions at once.
//
//   f = LSTM(x, wf, rf)                            t = LSTM(x, w, r) {direction="bidirectional"}
//   b = LSTM(x, wb, rb) {direction="reverse"}  =>  f = Slice(t, [0], [1], [1])
//                                                  b = Slice(t, [1], [2], [1])
//
// The backward one may also be a forward one over a reversed copy of the sequence, as TensorFlow
// and PaddlePaddle spell it. The reversal that follows it then goes as well.
#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "ir/elements.h"
#include "ops/axes.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "ops/recurrent.h"
#include "passes/movement.h"
#include "passes/passes.h"
#include "passes/reversals.h"

namespace burnish {
namespace {

using enum Recurrence::Input;

// A value, and the order in which its axes are read.
using Sequence = std::pair<ValueId, Ints>;

// A node of one direction.
struct Half {
  int index = 0;
  Sequence sequence;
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
  explicit Matcher(const Graph& graph)
      : graph_(graph), producers_(find_producers(graph)), reversals_(graph) {}

  // By the index of their earlier node.
  std::map<int, Pair> pairs() const {
    std::map<int, Pair> pairs;
    std::map<std::pair<Sequence, bool>, Half> waiting;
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
    const Sequence read = before_transposes(node.inputs[kX], {0, 1, 2});
    const Node* source = reversals_.producer(read.first);
    if (!net.reversed && source && reverses_steps(*source, read.second, node.input(kLengths))) {
      return Half{index, before_transposes(source->inputs[0], read.second), true, true};
    }
    return Half{index, read, net.reversed};
  }

  Sequence before_transposes(ValueId id, Ints axes) const {
    const Node* node = reversals_.producer(id);
    if (!node || node->op != "Transpose") return {id, std::move(axes)};
    return {node->inputs[0], compose(transpose_perm(node->attributes, 3), axes)};
  }

  // Whether `node` turns round just the steps that a layer with these `lengths` reads.
  bool reverses_steps(const Node& node, const Ints& axes, ValueId lengths) const {
    const std::optional<Reversal> reversal = reversals_.as_reversal(node);
    return reversal && reversal->time_axis == axes[0] &&
           reversals_.same_lengths(reversal->lengths, lengths) &&
           (lengths == kNoValue || reversal->batch_axis == axes[1]);
  }

  bool are_alike(const Node& a, const Node& b) const {
    const auto settings = [](const Node& node) {
      const Recurrence net(node);
      return std::tuple(net.cell, net.clip, net.input_forget, net.linear_before_reset);
    };
    for (const size_t input : {kBias, kInitialH, kInitialC, kPeepholes}) {
      if (a.has_input(input) != b.has_input(input)) return false;
    }
    return settings(a) == settings(b) &&
           reversals_.same_lengths(a.input(kLengths), b.input(kLengths)) &&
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
  Reversals reversals_;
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
  const auto add = [&](std::string op, ValueId x, const std::vector<Ints>& lists) {
    std::vector<ValueId> inputs = {x};
    for (const Ints& list : lists)
      inputs.push_back(graph.add_constant("direction", ints_tensor(list)));
    return append_node(graph, std::move(op), std::move(inputs), {}, half.origins);
  };
  for (size_t i = 0; i < half.outputs.size(); ++i) {
    if (half.outputs[i] == kNoValue) continue;
    const int64_t direction = role.backward ? 1 : 0;
    const ValueId y = add("Slice", joint[i], {{direction}, {direction + 1}, {i == 0 ? 1 : 0}});
    if (i == 0 && role.mirrored && half.has_input(kLengths)) {
      const ValueId lengths =
          append_node(graph, "Cast", {half.inputs[kLengths]}, cast_to(DType::kInt64), half.origins);
      const ValueId steps = add("Squeeze", y, {{1}});
      add("Unsqueeze", append_node(graph, "ReverseSequence", {steps, lengths}, {}, half.origins),
          {{1}});
    } else if (i == 0 && role.mirrored) {
      add("Slice", y, {{-1}, {INT64_MIN}, {0}, {-1}});
    }
    graph.nodes.back().outputs = {half.outputs[i]};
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
  strip_unused_nodes(graph);
  infer_types(graph);
  cancel_reversals(graph);
  strip_unused_nodes(graph);
  infer_types(graph);
  return static_cast<int>(pairs.size());
}

}  // namespace burnish
