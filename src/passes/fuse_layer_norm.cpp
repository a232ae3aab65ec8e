// Recognises layer norms, and takes in the constant scale and bias that follow them.
//
//   m = ReduceMean(x, [-1])
//   d = Sub(x, m)
//   p = Pow(d, 2)
//   v = ReduceMean(p, [-1])
//   e = Add(v, 1e-5)            =>   y = LayerNormalization(x, w, b) {axis=-1, epsilon=1e-5}
//   s = Sqrt(e)
//   n = Div(d, s)
//   t = Mul(n, w)
//   y = Add(t, b)
//
// A norm over axis 1 alone, as ConvNeXt has, is put between Transposes that make that axis last.
#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/elements.h"
#include "ops/axes.h"
#include "ops/compute.h"
#include "ops/evaluate.h"
#include "passes/constants.h"
#include "passes/match.h"
#include "passes/movement.h"
#include "passes/passes.h"

namespace burnish {
namespace {

// Follows the formula back from its last node, and remembers the nodes that it passed.
class NormMatcher {
 public:
  explicit NormMatcher(const Rewriter& graph) : graph_(graph) {}

  ValueId x = kNoValue;
  Ints axes;  // Sorted, and counted from the front.
  double epsilon = 0;

  // `side` is the input of `root` that holds x - mean(x).
  bool match(const Node& root, int side) {
    if (!match_centred(root.inputs[side])) return false;
    const ValueId other = root.inputs[1 - side];
    const Node* add = take(root.op == "Div" ? under_root(other) : under_inverse_root(other), "Add");
    const auto offset = add ? as_scalar_operation(graph_, *add) : std::nullopt;
    if (!offset || !std::isfinite(offset->scalar) || offset->scalar < 0) return false;
    epsilon = offset->scalar;
    return match_square(under_mean(offset->operand)) && are_private(graph_, nodes_, root);
  }

 private:
  const Node* take(ValueId id, std::string_view op) {
    const Node* node = graph_.producer(id, op);
    if (node) nodes_.push_back(node);
    return node;
  }

  // These return the operand, or kNoValue if `id` is computed in another way.
  ValueId under_power(ValueId id, double exponent) {
    const Node* pow = take(id, "Pow");
    const auto power = pow ? as_scalar_operation(graph_, *pow) : std::nullopt;
    return power && power->scalar == exponent ? power->operand : kNoValue;
  }

  ValueId under_root(ValueId id) {
    const Node* sqrt = take(id, "Sqrt");
    return sqrt ? sqrt->inputs[0] : under_power(id, 0.5);
  }

  ValueId under_inverse_root(ValueId id) {
    if (const Node* reciprocal = take(id, "Reciprocal")) return under_root(reciprocal->inputs[0]);
    const Node* div = take(id, "Div");
    if (!div) return under_power(id, -0.5);
    const bool inverts = scalar_value(graph_, div->inputs[0]) == 1 &&
                         keeps_shape(graph_, div->inputs[1], div->inputs[0]);
    return inverts ? under_root(div->inputs[1]) : kNoValue;
  }

  // All means must be over the same axes.
  ValueId under_mean(ValueId id) {
    const Node* mean = take(id, "ReduceMean");
    if (!mean || mean->attributes.get<int64_t>("keepdims", 1) == 0) return kNoValue;
    const int rank = graph_.type(mean->inputs[0]).rank();
    const Tensor* listed = graph_.constant(mean->input(1));
    if (rank < 1 || (mean->has_input(1) && !listed)) return kNoValue;
    const Ints reduced = reduce_axes(mean->attributes, listed, rank);
    if (axes.empty()) axes = reduced;
    return !axes.empty() && axes == reduced ? mean->inputs[0] : kNoValue;
  }

  // Some models subtract the mean twice over, so this asks for the same x and not the same node.
  bool match_centred(ValueId id) {
    const Node* sub = take(id, "Sub");
    if (!sub) return false;
    if (x == kNoValue) x = sub->inputs[0];
    return sub->inputs[0] == x && under_mean(sub->inputs[1]) == x;
  }

  bool match_square(ValueId id) {
    const Node* mul = take(id, "Mul");
    if (!mul) return match_centred(under_power(id, 2));
    return match_centred(mul->inputs[0]) && match_centred(mul->inputs[1]);
  }

  const Rewriter& graph_;
  std::vector<const Node*> nodes_;
};

bool replace_by_norm(Rewriter& graph, const NormMatcher& norm) {
  const Dims& shape = *graph.type(norm.x).shape;
  const int rank = static_cast<int>(shape.size());
  Ints order = all_axes(rank);
  if (norm.axes == Ints{1}) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  if (!std::equal(norm.axes.rbegin(), norm.axes.rend(), order.rbegin())) return false;
  Dims sizes;
  for (const int64_t axis : norm.axes) sizes.push_back(shape[axis]);
  const Type scale_type = {graph.type(norm.x).dtype, sizes};
  if (static_size(scale_type).value_or(0) == 0) return false;

  const Tensor ones = broadcast_to(scalar_tensor(scale_type.dtype, 1), *scale_type.static_shape());

  const bool in_place = std::ranges::is_sorted(order);
  const ValueId x = in_place ? norm.x : add_transpose(graph, norm.x, order);
  const ValueId y =
      graph.add("LayerNormalization", {x, graph.add_constant("scale", ones)},
                {{"axis", -std::ssize(sizes)}, {"epsilon", static_cast<float>(norm.epsilon)}});
  return graph.replace(add_transpose(graph, y, inverse(order)));
}

bool fuse_normalization(Rewriter& graph, const Node& root) {
  if ((root.op != "Div" && root.op != "Mul") || !yields_fast_float(graph, root)) return false;
  for (int side = 0; side < (root.op == "Mul" ? 2 : 1); ++side) {
    NormMatcher norm(graph);
    if (norm.match(root, side)) return replace_by_norm(graph, norm);
  }
  return false;
}

// `operand`, of the norm's rank, in the shape of the norm's scale. Nothing if it varies along the
// other axes.
std::optional<Tensor> as_parameter(const Rewriter& graph, const Node& norm, const Tensor& operand) {
  const Dims& shape = *graph.type(norm.inputs[0]).shape;
  const int axis = normalize_axis(norm.attributes.get<int64_t>("axis", -1), operand.rank());
  const std::optional<Shape> sizes = to_constants({shape.begin() + axis, shape.end()});
  const Shape inner(operand.shape().begin() + axis, operand.shape().end());
  if (!sizes || element_count(inner) != operand.size()) return std::nullopt;
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (!std::ranges::all_of(to_doubles(operand), is_finite)) return std::nullopt;
  return evaluate("Expand", {operand.reshaped(inner), ints_tensor(*sizes)});
}

bool absorb_affine(Rewriter& graph, const Node& root) {
  if ((root.op != "Mul" && root.op != "Add") || !yields_fast_float(graph, root)) return false;
  const int side = graph.constant(root.inputs[0]) ? 1 : 0;
  const ValueId y = root.inputs[side];
  const Tensor* operand = graph.constant(root.inputs[1 - side]);
  const int rank = graph.type(y).rank();
  if (!operand || rank < 1 || !keeps_shape(graph, y, root.inputs[1 - side])) return false;

  const Node* transpose = graph.private_producer(y, "Transpose");
  const Node* norm =
      graph.private_producer(transpose ? transpose->inputs[0] : y, "LayerNormalization");
  if (!norm || graph.type(norm->inputs[0]).rank() != rank) return false;
  const Tensor* scale = graph.constant(norm->inputs[1]);
  const Tensor* bias = graph.constant(norm->input(2));
  if (!scale || (norm->has_input(2) && !bias) || operand->size() > scale->size()) return false;
  const Ints order = transpose ? *permutation_of(graph, *transpose) : all_axes(rank);
  const std::optional<Tensor> parameter = as_parameter(
      graph, *norm, evaluate("Transpose", {with_rank(*operand, rank)}, {{"perm", inverse(order)}}));
  if (!parameter) return false;

  std::vector<ValueId> inputs = {norm->inputs[0], norm->inputs[1]};
  if (root.op == "Mul") {
    inputs[1] = graph.add_constant("scale", evaluate("Mul", {*scale, *parameter}));
  }
  if (bias || root.op == "Add") {
    inputs.push_back(
        graph.add_constant("bias", bias ? evaluate(root.op, {*bias, *parameter}) : *parameter));
  }
  const ValueId result = graph.rebuild(*norm, std::move(inputs), norm->attributes);
  return graph.replace(transpose ? graph.rebuild(*transpose, {result}, transpose->attributes)
                                 : result);
}

}  // namespace

int fuse_layer_norm(Graph& graph) {
  return Rewriter::run(graph, {fuse_normalization, absorb_affine});
}

}  // namespace burnish
