// Quantized operators. In the graph, a quantized layer is a float one between DequantizeLinear and
// QuantizeLinear.
#include "formats/expression.h"
#include "formats/onnx/families.h"
#include "formats/onnx/tensors.h"

namespace burnish::onnx {
namespace {

void screen_conversion(PendingNode& node) {
  node.attributes.erase("saturate");  // It concerns 8-bit floats alone.
  if (const auto type = node.attributes.get<int64_t>("output_dtype", 0)) element_type(type);
}

// The range always holds zero. An input of nothing but zeros gets a scale of 1.
void expand_dynamic_quantize(PendingNode& node, Emitter& emit) {
  const Expr x = emit.input(0);
  const Expr zero = x.like(0);
  const Expr low = x.reduce("ReduceMin", {}, false)("Min", {zero});
  const Expr high = x.reduce("ReduceMax", {}, false)("Max", {zero});
  const Expr scale = where(high("Equal", {low}), x.like(1), (high - low) / 255);
  const Expr zero_point = (-low)("QuantizeLinear", {scale});
  node.results = {x("QuantizeLinear", {scale, zero_point}), scale, zero_point};
}

Expr scale_at(Emitter& emit, size_t index) { return emit.input(index).cast(DType::kFloat32); }

// The operand at `index`, which its scale and its zero point follow. Lists of those go along
// `axis`.
Expr dequantized(Emitter& emit, size_t index, int64_t axis) {
  const Expr x = emit.input(index);
  const Expr scale = scale_at(emit, index + 1);
  const Expr zero_point = emit.input(index + 2);
  if (scale.rank() <= 1) return x("DequantizeLinear", {scale, zero_point}, {{"axis", axis}});
  return (x.cast(DType::kFloat32) - zero_point.cast(DType::kFloat32)) * scale;
}

Expr quantized(Emitter& emit, const Expr& y) {
  return y("QuantizeLinear", {scale_at(emit, 6), emit.input(7)});
}

void expand_qlinear_conv(PendingNode& node, Emitter& emit) {
  std::vector<ValueId> weights = {dequantized(emit, 3, 0)};
  if (node.has_input(8)) {
    const Expr scale = scale_at(emit, 1) * scale_at(emit, 4);
    weights.push_back(emit.input(8)("DequantizeLinear", {scale}, {{"axis", int64_t{0}}}));
  }
  node.results = {quantized(emit, dequantized(emit, 0, 1)("Conv", weights, node.attributes))};
}

void expand_qlinear_matmul(PendingNode& node, Emitter& emit) {
  node.results = {quantized(emit, dequantized(emit, 0, -2)("MatMul", {dequantized(emit, 3, -1)}))};
}

constexpr std::string_view kConv = "auto_pad dilations group kernel_shape pads strides";

constexpr Operator kOperators[] = {
    {"ConvInteger", kConv},
    {"DequantizeLinear", "axis block_size output_dtype", nullptr, screen_conversion},
    {"DynamicQuantizeLinear", "", expand_dynamic_quantize},
    {"MatMulInteger"},
    {"QLinearConv", kConv, expand_qlinear_conv},
    {"QLinearMatMul", "", expand_qlinear_matmul},
    {"QuantizeLinear", "axis block_size output_dtype precision saturate", nullptr,
     screen_conversion},
};

}  // namespace

std::span<const Operator> quantized_operators() { return kOperators; }

}  // namespace burnish::onnx
