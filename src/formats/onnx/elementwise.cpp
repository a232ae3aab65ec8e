// The rarer functions of one element or a few. Activations are spelled with those that have
// kernels.
#include <string>

#include "base/error.h"
#include "formats/expression.h"
#include "formats/onnx/families.h"

namespace burnish::onnx {
namespace {

// max(x, 0) + alpha * (exp(min(x, 0) / stretch) - 1)
Expr elu(const Expr& x, double alpha, double stretch = 1) {
  const Expr below = x("Min", {x.like(0)});
  const Expr curve = (stretch == 1 ? below : below / stretch)("Exp") - 1;
  return x("Relu") + (alpha == 1 ? curve : curve * alpha);
}

float alpha_of(const PendingNode& node, float fallback = 1) {
  return node.attributes.get<float>("alpha", fallback);
}

Expr plain_elu(const PendingNode& node, const Expr& x) { return elu(x, alpha_of(node)); }

Expr celu(const PendingNode& node, const Expr& x) {
  if (alpha_of(node) == 0) fail("alpha is zero");
  return elu(x, alpha_of(node), alpha_of(node));
}

Expr selu(const PendingNode& node, const Expr& x) {
  return elu(x, alpha_of(node, 1.67326319F)) * node.attributes.get<float>("gamma", 1.05070102F);
}

Expr mish(const PendingNode& /*node*/, const Expr& x) { return x * x("Softplus")("Tanh"); }

Expr softsign(const PendingNode& /*node*/, const Expr& x) { return x / (x("Abs") + 1); }

Expr thresholded_relu(const PendingNode& node, const Expr& x) {
  return where(x("Greater", {x.like(alpha_of(node))}), x, x.like(0));
}

Expr shrink(const PendingNode& node, const Expr& input) {
  const Expr x = is_float(input.dtype()) ? input : input.cast(DType::kFloat64);
  const float bias = node.attributes.get<float>("bias", 0);
  const float limit = node.attributes.get<float>("lambd", 0.5F);
  const Expr above = where(x("Greater", {x.like(limit)}), x - bias, x.like(0));
  return where(x("Less", {x.like(-limit)}), x + bias, above);
}

// The steps of a formula would each round, so 16-bit floats take them in float32.
template <Expr (*kFormula)(const PendingNode&, const Expr&)>
void expand(PendingNode& node, Emitter& emit) {
  const Expr x = emit.input(0);
  node.results = {kFormula(node, x.widened()).cast(x.dtype())};
}

void expand_geglu(PendingNode& node, Emitter& emit) {
  node.results = {emit.input(0)("Gelu", {}, node.attributes) * emit.input(1)};
}

void expand_swiglu(PendingNode& node, Emitter& emit) {
  node.results = {swish(emit.input(0), alpha_of(node)) * emit.input(1)};
}

void expand_swish(PendingNode& node, Emitter& emit) {
  node.results = {swish(emit.input(0), alpha_of(node))};
}

void expand_mean(PendingNode& node, Emitter& emit) {
  Expr sum = emit.input(0).widened();
  for (size_t i = 1; i < node.inputs.size(); ++i) sum = sum + emit.input(i).widened();
  node.results = {(sum / static_cast<double>(node.inputs.size())).cast(emit.input(0).dtype())};
}

// No graph holds an empty optional, so one that is given is its element.
void unwrap_optional(PendingNode& node, Emitter& /*emit*/) {
  if (!node.has_input(0)) unsupported("an optional without an element");
  node.become("Identity", node.inputs);
}

void expand_has_element(PendingNode& node, Emitter& emit) {
  node.results = {emit.scalar("answer", DType::kBool, node.has_input(0) ? 1 : 0)};
}

constexpr Operator kElementwiseOperators[] = {
    {"Acos"},
    {"Acosh"},
    {"Asin"},
    {"Asinh"},
    {"Atan"},
    {"Atanh"},
    {"BitCast", "to"},
    {"BitShift", "direction"},
    {"BitwiseAnd"},
    {"BitwiseNot"},
    {"BitwiseOr"},
    {"BitwiseXor"},
    {"Celu", "alpha", expand<celu>},
    {"Cosh"},
    {"Elu", "alpha", expand<plain_elu>},
    {"Expm1"},
    {"GeGLU", "approximate", expand_geglu},
    {"Log1p"},
    {"Mean", "", expand_mean},
    {"Mish", "", expand<mish>},
    {"Optional", "", unwrap_optional},
    {"OptionalGetElement", "", unwrap_optional},
    {"OptionalHasElement", "", expand_has_element},
    {"Selu", "alpha gamma", expand<selu>},
    {"Shrink", "bias lambd", expand<shrink>},
    {"Sinh"},
    {"Softsign", "", expand<softsign>},
    {"SwiGLU", "alpha", expand_swiglu},
    {"Swish", "alpha", expand_swish},
    {"Tan"},
    {"ThresholdedRelu", "alpha", expand<thresholded_relu>},
};

}  // namespace

std::span<const Operator> elementwise_operators() { return kElementwiseOperators; }

}  // namespace burnish::onnx
