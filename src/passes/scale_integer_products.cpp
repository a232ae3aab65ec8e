// Gives a dynamically quantized layer the form that all quantized layers have here, in which its
// scales, bias and activation can join the product.
//
//   a = MatMulInteger(x, w, xz, wz)       a = DequantizeLinear(x, xs, xz)
//   b = Cast(a) {to=float32}         =>   b = DequantizeLinear(w, ws, wz)
//   y = Mul(b, Mul(xs, ws))               y = MatMul(a, b)
#include "ir/elements.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace burnish {
namespace {

bool is_single(const Type& type) {
  return type.shape && type.rank() <= 1 && product(*type.shape) == 1;
}

// `input_scale` may be left out.
bool rewrite(Rewriter& graph, const Node& integers, ValueId input_scale, ValueId weight_scale) {
  const bool convolves = integers.op == "ConvInteger";
  const Tensor* weights = graph.constant(integers.inputs[1]);
  const Tensor* scales = graph.constant(weight_scale);
  if (!weights || !scales || scales->rank() > 1 || (!convolves && weights->rank() != 2))
    return false;
  // A list of scales would broadcast along the last axis, which a convolution's channels are not.
  if (scales->size() != 1 && (convolves || scales->size() != weights->shape()[1])) return false;
  for (const ValueId single : {input_scale, integers.input(2)}) {
    if (single != kNoValue && !is_single(graph.type(single))) return false;
  }
  const Tensor* zeros = graph.constant(integers.input(3));
  if (integers.has_input(3) && (!zeros || zeros->rank() > 1 || zeros->size() != scales->size())) {
    return false;
  }

  if (input_scale == kNoValue) {
    input_scale = graph.add_constant("scale", scalar_tensor(DType::kFloat32, 1));
  }
  const ValueId x =
      graph.add("DequantizeLinear", {integers.inputs[0], input_scale, integers.input(2)});
  const ValueId w =
      graph.add("DequantizeLinear", {integers.inputs[1], weight_scale, integers.input(3)});
  return graph.replace(graph.add(convolves ? "Conv" : "MatMul", {x, w}, integers.attributes));
}

bool scale_product(Rewriter& graph, const Node& root) {
  if (root.op != "Mul" || !yields_float32(graph, root)) return false;
  for (const int side : {0, 1}) {
    const ValueId factor = root.inputs[1 - side];
    const Node* cast = graph.private_producer(root.inputs[side], "Cast");
    const Node* integers = cast ? graph.private_producer(cast->inputs[0]) : nullptr;
    if (!integers || (integers->op != "MatMulInteger" && integers->op != "ConvInteger") ||
        !keeps_shape(graph, root.inputs[side], factor)) {
      continue;
    }
    const Node* both = graph.producer(factor, "Mul");
    if (!both) return rewrite(graph, *integers, kNoValue, factor);
    return rewrite(graph, *integers, both->inputs[0], both->inputs[1]) ||
           rewrite(graph, *integers, both->inputs[1], both->inputs[0]);
  }
  return false;
}

}  // namespace

int scale_integer_products(Graph& graph) { return Rewriter::run(graph, {scale_product}); }

}  // namespace burnish
