// The operators that ONNX Runtime's quantizer writes, as float ones between DequantizeLinear and
// QuantizeLinear.
#include <algorithm>

#include "base/error.h"
#include "formats/onnx/families.h"
#include "formats/onnx/quantized.h"
#include "ops/axes.h"
#include "ops/permutation.h"

namespace burnish::onnx {
namespace {

constexpr std::string_view kPrefix = "QLinear";

// The standard's operator that a QLinear one is named after.
std::string float_op(const PendingNode& node) { return node.op.substr(kPrefix.size()); }

void expand_binary(PendingNode& node, Emitter& emit) {
  const Expr y = dequantized(emit, 0, 1)(float_op(node), {dequantized(emit, 3, 1)});
  node.results = {quantized(emit, y, 6, emit.input(0).dtype())};
}

// Activations and pools.
void expand_unary(PendingNode& node, Emitter& emit) {
  const Expr x = dequantized(emit, 0, 1);
  Ints order = all_axes(x.rank());
  if (node.attributes.get<int64_t>("channels_last", 0) != 0 && order.size() > 2) {
    std::rotate(order.begin() + 1, order.end() - 1, order.end());
  }
  node.attributes.erase("channels_last");
  const Expr y = x.transpose(order)(float_op(node), {}, node.attributes).transpose(inverse(order));
  node.results = {quantized(emit, y, 3, emit.input(0).dtype())};
}

// Before opset 13, `axis` and all that follow it were taken together.
void expand_softmax(PendingNode& node, Emitter& emit) {
  const Expr x = dequantized(emit, 0, 1);
  const Attributes axis = {{"axis", node.attributes.get<int64_t>("axis", -1)}};
  const Expr y = node.attributes.get<int64_t>("opset") >= 13
                     ? x("Softmax", {}, axis)
                     : x("Flatten", {}, axis)("Softmax").reshape(x.shape());
  node.results = {quantized(emit, y, 3, emit.input(0).dtype())};
}

void expand_concat(PendingNode& node, Emitter& emit) {
  std::vector<Expr> parts = {dequantized(emit, 2, 1)};
  for (size_t index = 5; index < node.inputs.size(); index += 3) {
    parts.push_back(dequantized(emit, index, 1));
  }
  const Expr y = concat(parts, node.attributes.get<int64_t>("axis"));
  node.results = {quantized(emit, y, 0, emit.input(2).dtype())};
}

void expand_where(PendingNode& node, Emitter& emit) {
  const Expr y = where(emit.input(0), dequantized(emit, 1, 1), dequantized(emit, 4, 1));
  node.results = {quantized(emit, y, 7, emit.input(1).dtype())};
}

// The bias is in the units of the integer product. Without a scale, the output is float.
void expand_gemm(PendingNode& node, Emitter& emit) {
  const bool turned = node.attributes.get<int64_t>("transB", 0) != 0;
  std::vector<ValueId> operands = {dequantized(emit, 3, turned ? 0 : 1)};
  if (node.has_input(6)) {
    const Expr bias = emit.input(6).cast(DType::kFloat32);
    operands.push_back(bias * (emit.input(1) * emit.input(4)));
    node.attributes.set("beta", node.attributes.get<float>("alpha", 1));
  }
  const Expr y = dequantized(emit, 0, 1)("Gemm", operands, node.attributes);
  node.results = {node.has_input(7) ? quantized(emit, y, 7, emit.input(0).dtype()) : y};
}

void expand_dynamic_matmul(PendingNode& node, Emitter& emit) {
  const auto [bytes, scale, zero_point] = quantize_by_range(emit.input(0));
  const Expr y = dequantized(bytes, scale, zero_point, 1)("MatMul", {dequantized(emit, 1, -1)});
  node.results = {node.has_input(4) ? y + emit.input(4) : y};
}

void expand_matmul_to_float(PendingNode& node, Emitter& emit) {
  const auto operand = [&](size_t index) {
    return dequantized(emit.input(index), emit.input(2 + index), emit.optional_input(4 + index),
                       -1);
  };
  const Expr y = operand(0)("MatMul", {operand(1)}).cast(emit.input(2).dtype());
  node.results = {node.has_input(6) ? y + emit.input(6) : y};
}

// Its weights are transposed. The steps are not quantized, which only makes them more exact.
void expand_lstm(PendingNode& node, Emitter& emit) {
  std::vector<ValueId> inputs = node.inputs;
  inputs.resize(8, kNoValue);
  for (const size_t index : {1, 2}) {
    const auto per_gate = [&](size_t offset) {
      return emit.input(6 + 2 * index + offset).reshape(Ints{0, 1, -1}).cast(DType::kFloat32);
    };
    const Expr weights = (emit.input(index).cast(DType::kFloat32) - per_gate(1)) * per_gate(0);
    inputs[index] = weights.transpose({0, 2, 1});
  }
  node.become("LSTM", std::move(inputs), node.attributes);
}

constexpr Operator kMicrosoftQuantizedOperators[] = {
    {"com.microsoft.DequantizeLinear", "axis"},
    {"com.microsoft.DynamicQuantizeLSTM",
     "activation_alpha activation_beta activations clip direction hidden_size input_forget",
     expand_lstm},
    {"com.microsoft.DynamicQuantizeMatMul", "", expand_dynamic_matmul},
    {"com.microsoft.MatMulIntegerToFloat", "", expand_matmul_to_float},
    {"com.microsoft.QGemm", "alpha transA transB", expand_gemm},
    {"com.microsoft.QLinearAdd", "", expand_binary},
    {"com.microsoft.QLinearAveragePool",
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides", expand_unary},
    {"com.microsoft.QLinearConcat", "axis", expand_concat},
    {"com.microsoft.QLinearGlobalAveragePool", "channels_last", expand_unary},
    {"com.microsoft.QLinearLeakyRelu", "alpha", expand_unary},
    {"com.microsoft.QLinearMul", "", expand_binary},
    {"com.microsoft.QLinearSigmoid", "", expand_unary},
    {"com.microsoft.QLinearSoftmax", "axis opset", expand_softmax},
    {"com.microsoft.QLinearWhere", "", expand_where},
    {"com.microsoft.QuantizeLinear", "axis"},
};

}  // namespace

std::span<const Operator> microsoft_quantized_operators() { return kMicrosoftQuantizedOperators; }

}  // namespace burnish::onnx
