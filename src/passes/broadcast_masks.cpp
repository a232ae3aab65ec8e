// Lets a Where broadcast its mask, instead of reading a copy of full size.
//
//   a = Tile(mask, [1,1,64])
//   b = Not(a)                    =>    b = Not(mask)
//   y = Where(b, x, z)                  y = Where(b, x, z)
//
// It stays a Where: a product with the mask would let NaN and infinity through.
#include <algorithm>
#include <optional>
#include <utility>

#include "ops/op.h"
#include "passes/constants.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace burnish {
namespace {

constexpr int kMaxMaskDepth = 4;

// Whether a Tile repeats only axes of size 1.
bool only_stretches(const Type& from, const Type& to) {
  const auto broadcasts = [](const Dim& own, const Dim& size) { return own == 1 || own == size; };
  return from.shape && to.shape && std::ranges::equal(*from.shape, *to.shape, broadcasts);
}

// What broadcasts to the same elements as `id`, taken from before an Expand or a Tile.
std::optional<ValueId> add_unrepeated(Rewriter& graph, ValueId id, int depth) {
  const Node* node = graph.producer(id);
  if (!node || depth == 0) return std::nullopt;
  const ValueId source = node->input(0);
  if (node->op == "Expand" ||
      (node->op == "Tile" && only_stretches(graph.type(source), graph.type(id)))) {
    return add_unrepeated(graph, source, depth - 1).value_or(source);
  }

  if (op_of(*node).kind != OpKind::kElementwise || node->outputs.size() > 1) return std::nullopt;
  const auto is_single = [&](ValueId other) {
    return other == kNoValue || static_size(graph.type(other)) == 1;
  };
  if (!std::all_of(node->inputs.begin() + 1, node->inputs.end(), is_single)) return std::nullopt;
  const std::optional<ValueId> smaller = add_unrepeated(graph, source, depth - 1);
  // An operand of one element need only broadcast to the first, as PRelu's slope does.
  const auto has_more_axes = [&](ValueId other) {
    return other != source && other != kNoValue &&
           graph.type(other).rank() > graph.type(*smaller).rank();
  };
  if (!smaller || std::ranges::any_of(node->inputs, has_more_axes)) return std::nullopt;
  std::vector<ValueId> inputs = node->inputs;
  inputs[0] = *smaller;
  return graph.rebuild(*node, std::move(inputs), node->attributes);
}

bool broadcast_mask(Rewriter& graph, const Node& root) {
  if (root.op != "Where") return false;
  const auto has_full_shape = [&](ValueId id) { return same_shape(graph, id, root.outputs[0]); };
  if (!has_full_shape(root.inputs[1]) && !has_full_shape(root.inputs[2])) return false;
  const std::optional<ValueId> mask = add_unrepeated(graph, root.inputs[0], kMaxMaskDepth);
  return mask && graph.replace(graph.rebuild(root, {*mask, root.inputs[1], root.inputs[2]}, {}));
}

}  // namespace

int broadcast_masks(Graph& graph) { return Rewriter::run(graph, {broadcast_mask}); }

}  // namespace burnish
