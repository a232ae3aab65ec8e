#include "passes/movement.h"

#include <algorithm>
#include <utility>

#include "ir/elements.h"
#include "ops/axes.h"
#include "ops/op.h"
#include "ops/reshape.h"

namespace burnish {
namespace {

// Chains shrink as a sweep passes over them, so looking further back would find nothing.
constexpr size_t kMaxChain = 8;

// The axes that Unsqueeze must add to `from` to give `to`.
std::optional<Ints> inserted_axes(const Dims& from, const Dims& to) {
  Ints axes;
  size_t matched = 0;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (matched < from.size() && from[matched] == to[axis]) {
      ++matched;
    } else if (to[axis] == 1) {
      axes.push_back(static_cast<int64_t>(axis));
    } else {
      return std::nullopt;
    }
  }
  return matched == from.size() ? std::optional(axes) : std::nullopt;
}

// For each axis of `from`, the run of axes of `to` into which it splits.
std::optional<std::vector<Ints>> split_axes(const Dims& from, const Dims& to) {
  if (from.empty()) return std::nullopt;
  std::vector<Ints> runs(from.size());
  int64_t next = 0;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    for (Dim size = 1; size != from[axis]; ++next) {
      if (next == std::ssize(to)) return std::nullopt;
      size = size * to[next];
      runs[axis].push_back(next);
    }
  }
  for (; next < std::ssize(to); ++next) {
    if (to[next] != 1) return std::nullopt;
    runs.back().push_back(next);
  }
  return runs;
}

}  // namespace

std::optional<Ints> permutation_of(const Rewriter& graph, const Node& transpose) {
  const int rank = graph.type(transpose.inputs[0]).rank();
  if (rank < 0) return std::nullopt;
  return transpose_perm(transpose.attributes, rank);
}

Ints compose(const Ints& first, const Ints& second) {
  Ints result;
  for (const int64_t axis : second) result.push_back(first[axis]);
  return result;
}

bool is_view(const Rewriter& graph, const Node& node) {
  if (node.op != "Transpose") return op_of(node).kind == OpKind::kView;
  const std::optional<Dims>& shape = graph.type(node.inputs[0]).shape;
  if (!shape) return false;
  Ints moved = *permutation_of(graph, node);
  std::erase_if(moved, [&](int64_t axis) { return (*shape)[axis] == 1; });
  return std::ranges::is_sorted(moved);
}

std::optional<ValueId> add_reshape(Rewriter& graph, ValueId x, const Dims& to) {
  std::vector<ValueId> chain = {x};
  while (chain.size() < kMaxChain) {
    const Node* node = graph.producer(chain.back());
    if (!node || !is_view(graph, *node)) break;
    chain.push_back(node->inputs[0]);
  }
  std::ranges::reverse(chain);
  std::erase_if(chain, [&](ValueId id) { return !graph.type(id).shape; });

  for (const ValueId source : chain) {
    if (graph.type(source).shape == to) return source;
  }
  for (const ValueId source : chain) {
    const Dims& from = *graph.type(source).shape;
    if (const std::optional<Ints> target = reshape_target(from, to)) {
      return graph.add("Reshape", {source, graph.add_constant("shape", ints_tensor(*target))});
    }
    if (const std::optional<Ints> axes = inserted_axes(from, to)) {
      return graph.add("Unsqueeze", {source, graph.add_constant("axes", ints_tensor(*axes))});
    }
  }
  return std::nullopt;
}

ValueId add_transpose(Rewriter& graph, ValueId x, const Ints& permutation) {
  Transposed result = {x, permutation};
  for (size_t step = 0; step < kMaxChain; ++step) {
    const Node* node = graph.producer(result.source, "Transpose");
    const std::optional<Ints> first = node ? permutation_of(graph, *node) : std::nullopt;
    if (!first) break;
    result = {node->inputs[0], compose(*first, result.permutation)};
    if (std::ranges::is_sorted(result.permutation)) break;
  }
  if (std::ranges::is_sorted(result.permutation)) return result.source;
  return graph.add("Transpose", {result.source}, {{"perm", std::move(result.permutation)}});
}

std::optional<Transposed> hoist_view(Rewriter& graph, const Node& view) {
  if (view.op == "Transpose" || !is_view(graph, view)) return std::nullopt;
  const Node* transpose = graph.private_producer(view.inputs[0], "Transpose");
  const Node* before = transpose ? graph.producer(transpose->inputs[0]) : nullptr;
  if (!before || !is_view(graph, *before)) return std::nullopt;
  const std::optional<Dims>& from = graph.type(view.inputs[0]).shape;
  const std::optional<Dims>& to = graph.type(view.outputs[0]).shape;
  const std::optional<Ints> permutation = permutation_of(graph, *transpose);
  const auto runs = from && to && permutation ? split_axes(*from, *to) : std::nullopt;
  if (!runs) return std::nullopt;

  Ints order;  // The result's axes, as they lie before the Transpose.
  Dims shape;
  for (const int64_t position : inverse(*permutation)) {
    for (const int64_t axis : (*runs)[position]) {
      order.push_back(axis);
      shape.push_back((*to)[axis]);
    }
  }
  const std::optional<ValueId> source = add_reshape(graph, transpose->inputs[0], shape);
  if (!source) return std::nullopt;
  return Transposed{*source, inverse(order)};
}

Tensor with_rank(const Tensor& tensor, int rank) {
  Shape shape = tensor.shape();
  shape.insert(shape.begin(), rank - tensor.rank(), 1);
  return tensor.reshaped(std::move(shape));
}

}  // namespace burnish
