// Quantized operators. In the graph, a quantized layer is a float one between DequantizeLinear and
// QuantizeLinear.
#include "formats/onnx/quantized.h"

#include "formats/onnx/families.h"
#include "formats/onnx/tensors.h"

namespace burnish::onnx {
namespace {

void screen_conversion(PendingNode& node) {
  node.attributes.erase("saturate");  // It concerns 8-bit floats alone.
  if (const auto type = node.attributes.get<int64_t>("output_dtype", 0)) element_type(type);
}

void expand_dynamic_quantize(PendingNode& node, Emitter& emit) {
  const auto [bytes, scale, zero_point] = quantize_by_range(emit.input(0));
  node.results = {bytes, scale, zero_point};
}

Expr scale_at(Emitter& emit, size_t index) { return emit.input(index).cast(DType::kFloat32); }

void expand_qlinear_conv(PendingNode& node, Emitter& emit) {
  std::vector<ValueId> weights = {dequantized(emit, 3, 0)};
  if (node.has_input(8)) {
    const Expr scale = scale_at(emit, 1) * scale_at(emit, 4);
    weights.push_back(emit.input(8)("DequantizeLinear", {scale}, {{"axis", int64_t{0}}}));
  }
  const Expr y = dequantized(emit, 0, 1)("Conv", weights, node.attributes);
  node.results = {quantized(emit, y, 6, emit.input(0).dtype())};
}

void expand_qlinear_matmul(PendingNode& node, Emitter& emit) {
  const Expr y = dequantized(emit, 0, -2)("MatMul", {dequantized(emit, 3, -1)});
  node.results = {quantized(emit, y, 6, emit.input(0).dtype())};
}

constexpr std::string_view kConv = "auto_pad dilations group kernel_shape pads strides";

constexpr Operator kQuantizedOperators[] = {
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

std::span<const Operator> quantized_operators() { return kQuantizedOperators; }

Expr dequantized(const Expr& x, const Expr& scale, const Expr& zero_point, int64_t axis) {
  const Expr step = scale.cast(DType::kFloat32);
  if (step.rank() <= 1) {
    std::vector<ValueId> parameters = {step};
    if (zero_point.is_given()) parameters.push_back(zero_point);
    return x("DequantizeLinear", std::move(parameters), {{"axis", axis}});
  }
  const Expr wide = x.cast(DType::kFloat32);
  return (zero_point.is_given() ? wide - zero_point.cast(DType::kFloat32) : wide) * step;
}

Expr dequantized(Emitter& emit, size_t index, int64_t axis) {
  return dequantized(emit.input(index), emit.input(index + 1), emit.optional_input(index + 2),
                     axis);
}

Expr quantized(Emitter& emit, const Expr& y, size_t index, DType plain) {
  const Expr given = emit.optional_input(index + 1);
  const ValueId zero_point = given.is_given() ? ValueId{given} : emit.scalar("zero", plain, 0);
  return y("QuantizeLinear", {scale_at(emit, index), zero_point});
}

// The range always holds zero. An input of nothing but zeros gets a scale of 1.
Quantized quantize_by_range(const Expr& x) {
  const Expr zero = x.like(0);
  const Expr low = x.reduce("ReduceMin", {}, false)("Min", {zero});
  const Expr high = x.reduce("ReduceMax", {}, false)("Max", {zero});
  const Expr scale = where(high("Equal", {low}), x.like(1), (high - low) / 255);
  const Expr zero_point = (-low)("QuantizeLinear", {scale});
  return {x("QuantizeLinear", {scale, zero_point}), scale, zero_point};
}

}  // namespace burnish::onnx
