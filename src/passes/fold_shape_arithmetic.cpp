// Works out sizes ahead of time, and frees Reshapes from those that remain open.
//
//   x: float32[batch,length,384]
//   s = Shape(x) {end=2}
//   t = Concat(s, [12,32])      =>   y = Reshape(x, [0,0,12,32])
//   y = Reshape(x, t)
#include <algorithm>
#include <utility>

#include "ir/elements.h"
#include "passes/constants.h"
#include "passes/movement.h"
#include "passes/passes.h"

namespace burnish {
namespace {

bool fold_known_contents(Rewriter& graph, const Node& root) {
  if (root.outputs.size() != 1) return false;
  std::optional<Tensor> contents = tensor_from_contents(graph.type(root.outputs[0]));
  return contents && graph.replace(graph.add_constant("folded", std::move(*contents)));
}

// Exporters take sizes through floats and matrices, where contents are not followed. Evaluating
// those steps in this sweep lets the shapes that depend on them be known further on.
bool fold_size_computation(Rewriter& graph, const Node& root) {
  const auto is_short = [&](ValueId id) {
    return id == kNoValue || static_size(graph.type(id)).value_or(INT64_MAX) <= kMaxContents;
  };
  const auto is_short_constant = [&](ValueId id) {
    return id == kNoValue || (graph.constant(id) && is_short(id));
  };
  if (!std::ranges::all_of(root.inputs, is_short_constant)) return false;
  return std::ranges::all_of(root.outputs, is_short) && replace_by_results(graph, root);
}

bool fix_reshape_target(Rewriter& graph, const Node& root) {
  if (root.op != "Reshape" || graph.constant(root.inputs[1])) return false;
  const std::optional<Dims>& from = graph.type(root.inputs[0]).shape;
  const std::optional<Dims>& to = graph.type(root.outputs[0]).shape;
  const std::optional<Ints> target = from && to ? reshape_target(*from, *to) : std::nullopt;
  if (!target) return false;
  const ValueId shape = graph.add_constant("shape", ints_tensor(*target));
  return graph.replace(graph.rebuild(root, {root.inputs[0], shape}, {}));
}

}  // namespace

int fold_shape_arithmetic(Graph& graph) {
  return Rewriter::run(graph, {fold_known_contents, fold_size_computation, fix_reshape_target});
}

}  // namespace burnish
