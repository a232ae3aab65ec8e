#include "passes/reversals.h"

#include <algorithm>
#include <numeric>

#include "ir/elements.h"
#include "ops/axes.h"
#include "ops/rules.h"

namespace burnish {
namespace {

// How far back a value is followed.
constexpr int kMaxSteps = 8;
// Stands for an axis of size 1, which views may add and drop at will.
constexpr int kUnitAxis = -1;

Ints long_axes(const Dims& shape) {
  Ints axes = all_axes(static_cast<int>(shape.size()));
  std::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
  return axes;
}

// For each axis of the output, the input's axis that it was. Nothing unless `node` is a Transpose,
// or a view that only adds and drops axes of size 1.
std::optional<Ints> axes_before(const Graph& graph, const Node& node) {
  const std::optional<Dims>& input = graph[node.inputs[0]].type.shape;
  const std::optional<Dims>& output = graph[node.outputs[0]].type.shape;
  if (!input || !output) return std::nullopt;
  if (node.op == "Transpose") {
    return transpose_perm(node.attributes, static_cast<int>(input->size()));
  }
  const Ints from = long_axes(*input);
  const Ints to = long_axes(*output);
  const auto same_size = [&](int64_t a, int64_t b) { return (*input)[a] == (*output)[b]; };
  if (op_of(node).kind != OpKind::kView || !std::ranges::equal(from, to, same_size)) {
    return std::nullopt;
  }
  Ints axes(output->size(), kUnitAxis);
  for (size_t i = 0; i < to.size(); ++i) axes[to[i]] = from[i];
  return axes;
}

// The reversal that `second` undoes, if nothing else reads what lies between them.
const Node* find_undone(const Graph& graph, const Reversals& reversals,
                        const std::vector<int>& uses, const Node& second) {
  std::optional<Reversal> wanted = reversals.as_reversal(second);
  const Node* node = &second;
  for (int step = 0; wanted && step < kMaxSteps; ++step) {
    const ValueId id = node->inputs[0];
    node = reversals.producer(id);
    if (!node || uses[id] != 1 || node->inputs.empty() || node->outputs[0] != id) return nullptr;
    if (const std::optional<Reversal> first = reversals.as_reversal(*node)) {
      const bool same_batch = first->lengths == kNoValue || wanted->batch_axis == kUnitAxis ||
                              first->batch_axis == wanted->batch_axis;
      const bool undoes = same_batch && first->time_axis == wanted->time_axis &&
                          reversals.same_lengths(first->lengths, wanted->lengths);
      return undoes ? node : nullptr;
    }
    const std::optional<Ints> axes = axes_before(graph, *node);
    if (!axes) return nullptr;
    for (int* axis : {&wanted->time_axis, &wanted->batch_axis}) {
      if (*axis != kUnitAxis) *axis = static_cast<int>((*axes)[*axis]);
    }
  }
  return nullptr;
}

}  // namespace

const Node* Reversals::producer(ValueId id) const {
  return producers_[id] < 0 ? nullptr : &graph_.nodes[producers_[id]];
}

ValueId Reversals::before_casts(ValueId id) const {
  const auto is_index = [&](ValueId value) {
    return graph_[value].type.dtype == DType::kInt32 || graph_[value].type.dtype == DType::kInt64;
  };
  for (int step = 0; step < kMaxSteps; ++step) {
    const Node* cast = producer(id);
    if (!cast || cast->op != "Cast" || !is_index(cast->inputs[0])) break;
    id = cast->inputs[0];
  }
  return id;
}

bool Reversals::same_lengths(ValueId a, ValueId b) const {
  if (a == kNoValue || b == kNoValue) return a == b;
  a = before_casts(a);
  b = before_casts(b);
  return a == b || (graph_.constant(a) && graph_.constant(b) &&
                    to_ints(*graph_.constant(a)) == to_ints(*graph_.constant(b)));
}

bool Reversals::are_all(ValueId lengths, const Dim& steps) const {
  lengths = before_casts(lengths);
  if (const Node* node = producer(lengths); node && (node->op == "Expand" || node->op == "Tile")) {
    lengths = node->inputs[0];
  }
  const Tensor* constant = graph_.constant(lengths);
  const std::optional<Dims> elements =
      constant ? to_dims(to_ints(*constant)) : graph_[lengths].type.contents;
  return elements && std::ranges::count(*elements, steps) == std::ssize(*elements);
}

std::optional<Reversal> Reversals::as_reversal(const Node& node) const {
  if (node.op != "ReverseSequence" && node.op != "Slice") return std::nullopt;
  const Type& type = graph_[node.inputs[0]].type;
  if (!type.shape) return std::nullopt;
  if (node.op == "ReverseSequence") {
    const auto time = static_cast<int>(node.attributes.get<int64_t>("time_axis", 0));
    if (are_all(node.inputs[1], (*type.shape)[time])) return Reversal{time};
    return Reversal{time, node.inputs[1], 1 - time};
  }
  const auto only = [&](size_t index) -> std::optional<int64_t> {
    const Tensor* list = graph_.constant(node.input(index));
    return list && list->size() == 1 ? std::optional(to_ints(*list)[0]) : std::nullopt;
  };
  const std::optional<int64_t> listed = only(3);
  if (!listed || only(4) != -1) return std::nullopt;
  const int axis = normalize_axis(*listed, type.rank());
  const Dim& steps = (*type.shape)[axis];
  const int64_t most = steps.is_constant() ? steps.value() : kBeyondAnySize;
  const bool starts_at_end = only(1) == -1 || only(1).value_or(-2) >= most - 1;
  return starts_at_end && only(2).value_or(0) < -most ? std::optional(Reversal{axis})
                                                      : std::nullopt;
}

void cancel_reversals(Graph& graph) {
  const Reversals reversals(graph);
  const std::vector<int> uses = count_uses(graph);
  std::vector<ValueId> successors(graph.values.size());
  std::iota(successors.begin(), successors.end(), 0);
  for (const Node& second : graph.nodes) {
    const Node* first = find_undone(graph, reversals, uses, second);
    if (!first || successors[first->outputs[0]] != first->outputs[0]) continue;
    for (const Node* node : {first, &second}) {
      successors[node->outputs[0]] = successors[node->inputs[0]];
    }
  }
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) id = id == kNoValue ? id : successors[id];
  }
  for (Output& output : graph.outputs) output.value = successors[output.value];
}

}  // namespace burnish
