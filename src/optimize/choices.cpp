#include "optimize/choices.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>

#include "base/format.h"
#include "base/text.h"
#include "ops/op.h"
#include "ops/suppression.h"
#include "optimize/parts.h"

namespace burnish {
namespace {

// A TopK's values alone move no more than its scores do.
bool ranks(const Node& node, const std::vector<int>& uses) {
  if (node.op == "TopK") {
    return node.outputs.size() > 1 && node.outputs[1] != kNoValue && uses[node.outputs[1]] > 0;
  }
  return is_among(node.op, {"ArgMax", "ArgMin", "NonMaxSuppression", kGroupedSuppression});
}

bool thresholds(const Node& node) {
  return is_among(node.op, {"Cast", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"});
}

// For each node, whether its float inputs feed a choice. Works backwards from where integers and
// bools count. A comparison that only steers floats, as in Where(x > 0, x, a * x), is no choice.
std::vector<bool> find_choosers(const Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  // Integers and bools that decide an output, and sequences that a choice reads.
  std::vector<bool> decisive(graph.values.size());
  const auto is_integral = [&](ValueId id) { return !is_float(graph[id].type.dtype); };
  for (const Output& output : graph.outputs) decisive[output.value] = is_integral(output.value);
  const auto holds_choice = [](const Graph& body) {
    const std::vector<bool> inner = find_choosers(body);
    return std::ranges::find(inner, true) != inner.end();
  };

  std::vector<bool> choosers(graph.nodes.size());
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    if (op_of(node).kind == OpKind::kShapeQuery) continue;
    bool decides = node.op == "NonZero";
    bool fills_sequence = false;
    for (const ValueId id : node.outputs) {
      if (id == kNoValue || !decisive[id]) continue;
      (graph[id].type.is_sequence() ? fills_sequence : decides) = true;
    }
    const bool chooses = ranks(node, uses) || (decides && thresholds(node)) || fills_sequence ||
                         std::ranges::any_of(node.bodies, holds_choice);
    for (const ValueId id : node.inputs) {
      if (id == kNoValue) continue;
      if (graph[id].type.is_sequence() ? chooses : decides && is_integral(id)) decisive[id] = true;
      if (chooses && !is_integral(id)) choosers[index] = true;
    }
  }
  return choosers;
}

// The choosers by the number of choices before them, their operator and the input that is scored.
using Siblings = std::map<std::tuple<int, std::string_view, size_t>, std::vector<size_t>>;

Siblings find_siblings(const Graph& graph) {
  const std::vector<bool> choosers = find_choosers(graph);
  std::vector<int> depths(graph.values.size());
  Siblings siblings;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    int depth = 0;
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) depth = std::max(depth, depths[id]);
    }
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) depths[id] = depth + (choosers[index] ? 1 : 0);
    }
    for (size_t input = 0; choosers[index] && input < node.inputs.size(); ++input) {
      const ValueId id = node.inputs[input];
      if (id == kNoValue || graph.constant(id) || graph[id].type.is_sequence()) continue;
      if (is_float(graph[id].type.dtype)) siblings[{depth, node.op, input}].push_back(index);
    }
  }
  return siblings;
}

}  // namespace

std::vector<size_t> outputs_reached_from(const Graph& graph, const std::vector<size_t>& nodes) {
  std::vector<bool> reached(graph.values.size());
  const auto is_reached = [&](ValueId id) { return id != kNoValue && reached[id]; };
  for (size_t index = nodes.front(); index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (!std::ranges::binary_search(nodes, index) && std::ranges::none_of(node.inputs, is_reached))
      continue;
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) reached[id] = true;
    }
  }
  std::vector<size_t> outputs;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (reached[graph.outputs[i].value]) outputs.push_back(i);
  }
  return outputs;
}

std::vector<Choice> find_choices(const Graph& graph) {
  std::vector<Choice> choices;
  for (const auto& [key, nodes] : find_siblings(graph)) {
    const auto width = static_cast<ptrdiff_t>(nodes.size() > kMaxPartWidth ? nodes.size() : 1);
    for (auto first = nodes.begin(); first != nodes.end(); first += width) {
      Choice choice = {{first, first + width}, std::get<size_t>(key)};
      choice.reaches = outputs_reached_from(graph, choice.nodes);
      if (!choice.reaches.empty()) choices.push_back(std::move(choice));
    }
  }
  return choices;
}

std::string describe(const Graph& graph, const Choice& choice) {
  const size_t others = choice.nodes.size() - 1;
  return cat("{} of {}{}", choice.input == 0 ? "the input" : cat("input {}", choice.input),
             describe(graph, graph.nodes[choice.nodes[0]]),
             others == 0 ? "" : cat(" and {} like it", others));
}

}  // namespace burnish
