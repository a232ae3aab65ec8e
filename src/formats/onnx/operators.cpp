#include "formats/onnx/operators.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "formats/expression.h"
#include "formats/onnx/families.h"
#include "formats/onnx/tensors.h"
#include "ir/elements.h"
#include "ops/axes.h"

namespace burnish::onnx {
namespace {

void set_input(Node& node, size_t index, ValueId id) {
  if (node.has_input(index)) fail("a setting is given both as an attribute and as input {}", index);
  node.inputs.resize(std::max(node.inputs.size(), index + 1), kNoValue);
  node.inputs[index] = id;
}

void ints_to_input(PendingNode& node, Emitter& emit, std::string_view name, size_t index) {
  if (!node.attributes.has(name)) return;
  set_input(node, index, emit.ints(name, node.attributes.get<Ints>(name)));
  node.attributes.erase(name);
}

void float_to_input(PendingNode& node, Emitter& emit, std::string_view name, size_t index,
                    float fallback) {
  const float value = node.attributes.get<float>(name, fallback);
  set_input(node, index, emit.scalar(name, emit.type(node.input(0)).dtype, value));
  node.attributes.erase(name);
}

void axes_to_input(PendingNode& node, Emitter& emit) {
  // An empty list meant all axes, which for Squeeze an empty input does not.
  if (node.op == "Squeeze" && node.attributes.get<Ints>("axes", {}).empty()) {
    node.attributes.erase("axes");
  }
  ints_to_input(node, emit, "axes", 1);
}

// Opset 6 trained unless it was told not to.
void expect_test_mode(PendingNode& node) {
  if (node.opset < 7 && node.attributes.get<int64_t>("is_test", 0) == 0) {
    unsupported("training mode; export the model in evaluation mode");
  }
  node.attributes.erase("is_test");
}

void screen_cast(PendingNode& node) {
  // Both of the other attributes concern 8-bit floats alone.
  node.attributes = {
      {"to", static_cast<int64_t>(element_type(node.attributes.get<int64_t>("to")))}};
}

void upgrade_cast_like(PendingNode& node, Emitter& emit) {
  const auto to = static_cast<int64_t>(emit.type(node.input(1)).dtype);
  node.become("Cast", {node.input(0)}, {{"to", to}});
}

void upgrade_clip(PendingNode& node, Emitter& emit) {
  if (node.opset >= 11 && node.attributes.empty()) return;
  float_to_input(node, emit, "min", 1, std::numeric_limits<float>::lowest());
  float_to_input(node, emit, "max", 2, std::numeric_limits<float>::max());
}

// The ratio and the seed matter only in training, which the shape rule refuses.
void screen_dropout(PendingNode& node) {
  expect_test_mode(node);
  node.attributes = {};
}

// The mask keeps everything. Before opset 10 it had the input's type.
void upgrade_dropout(PendingNode& node, Emitter& emit) {
  if (!node.needs(1)) return node.outputs.resize(1);
  const Expr x = emit.input(0);
  const Tensor kept = scalar_tensor(node.opset < 10 ? x.dtype() : DType::kBool, 1).reshaped({1});
  node.results = {emit("Dropout", node.inputs),
                  x.shape()("ConstantOfShape", {}, {{"value", kept}})};
}

void upgrade_gemm(PendingNode& node, Emitter& emit) {
  node.attributes.erase("broadcast");
  const int rank = emit.type(node.input(0)).rank();
  if (node.opset >= 29 && rank != 2 && rank != -1) unsupported("an input that is no matrix");
}

// Statistics that nothing reads need not be computed.
void screen_layer_norm(PendingNode& node) {
  node.outputs.resize(std::max<size_t>(node.needed_outputs, 1));
}

void upgrade_mod(PendingNode& node, Emitter& emit) {
  if (node.opset >= 28 && is_float(emit.type(node.input(0)).dtype) &&
      node.attributes.get<int64_t>("fmod", 0) == 0) {
    unsupported("floats with fmod=0");
  }
}

void upgrade_pad(PendingNode& node, Emitter& emit) {
  ints_to_input(node, emit, "pads", 1);
  if (node.attributes.has("value")) float_to_input(node, emit, "value", 2, 0);
}

void upgrade_slice(PendingNode& node, Emitter& emit) {
  ints_to_input(node, emit, "starts", 1);
  ints_to_input(node, emit, "ends", 2);
  ints_to_input(node, emit, "axes", 3);
}

// Before opset 13, `axis` and all that follow it were taken together.
void upgrade_softmax(PendingNode& node, Emitter& emit) {
  if (node.opset >= 13) return;
  const int64_t axis = node.attributes.get<int64_t>("axis", 1);
  const ValueId x = node.input(0);
  const Type type = emit.type(x);
  const auto only_ones_follow = [&] {
    return std::all_of(type.shape->begin() + normalize_axis(axis, type.rank()) + 1,
                       type.shape->end(), [](const Dim& size) { return size == 1; });
  };
  if (axis == -1 || (type.shape && only_ones_follow())) {
    node.attributes.set("axis", axis);
    return;
  }
  const ValueId rows = emit(node.op, {emit("Flatten", {x}, {{"axis", axis}})});
  node.become("Reshape", {rows, emit("Shape", {x})}, {{"allowzero", int64_t{1}}});
}

void upgrade_split(PendingNode& node, Emitter& emit) {
  ints_to_input(node, emit, "split", 1);
  if (!node.has_input(1) && !node.attributes.has("num_outputs")) {
    node.attributes.set("num_outputs", std::ssize(node.outputs));
  }
}

constexpr Operator kCoreOperators[] = {
    {"Abs"},
    {"ArgMax", "axis keepdims select_last_index"},
    {"ArgMin", "axis keepdims select_last_index"},
    {"AveragePool", "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"},
    {"Cast", "round_mode saturate to", nullptr, screen_cast},
    {"CastLike", "round_mode saturate", upgrade_cast_like},
    {"Ceil"},
    {"Clip", "max min", upgrade_clip},
    {"Concat", "axis"},
    {"ConstantOfShape", "value"},
    {"Conv", "auto_pad dilations group kernel_shape pads strides"},
    {"Cos"},
    {"CumSum", "exclusive reverse"},
    {"Dropout", "is_test ratio seed", upgrade_dropout, screen_dropout},
    {"Erf"},
    {"Exp"},
    {"Expand"},
    {"Flatten", "axis"},
    {"Floor"},
    {"Gather", "axis"},
    {"GatherElements", "axis"},
    {"GatherND", "batch_dims"},
    {"Gelu", "approximate"},
    {"Gemm", "alpha beta broadcast transA transB", upgrade_gemm},
    {"GlobalAveragePool"},
    {"GlobalMaxPool"},
    {"GreaterOrEqual"},
    {"HardSigmoid", "alpha beta"},
    {"HardSwish"},
    {"Identity"},
    {"IsInf", "detect_negative detect_positive"},
    {"IsNaN"},
    {"LayerNormalization", "axis epsilon stash_type", nullptr, screen_layer_norm},
    {"LeakyRelu", "alpha"},
    {"LessOrEqual"},
    {"Log"},
    {"LogSoftmax", "axis", upgrade_softmax},
    {"MatMul"},
    {"Max"},
    {"Min"},
    {"Mod", "fmod", upgrade_mod},
    {"Neg"},
    {"Not"},
    {"Pad", "mode pads value", upgrade_pad},
    {"Range", "stash_type"},
    {"Reciprocal"},
    {"ReduceL2", kReduce, axes_to_input},
    {"ReduceMax", kReduce, axes_to_input},
    {"ReduceMean", kReduce, axes_to_input},
    {"ReduceMin", kReduce, axes_to_input},
    {"ReduceProd", kReduce, axes_to_input},
    {"ReduceSum", kReduce, axes_to_input},
    {"Relu"},
    {"Reshape", "allowzero"},
    {"Round"},
    {"Shape", "end start"},
    {"Sigmoid"},
    {"Sign"},
    {"Sin"},
    {"Size"},
    {"Slice", "axes ends starts", upgrade_slice},
    {"Softmax", "axis", upgrade_softmax},
    {"Softplus"},
    {"Split", "axis num_outputs split", upgrade_split},
    {"Sqrt"},
    {"Squeeze", "axes", axes_to_input},
    {"Sum"},
    {"Tanh"},
    {"Tile"},
    {"Transpose", "perm"},
    {"Trilu", "upper"},
    {"Unsqueeze", "axes", axes_to_input},
    {"Where"},
};

std::vector<const Operator*> sorted_operators() {
  std::vector<const Operator*> operators;
  for (const auto family : kFamilies) {
    for (const Operator& entry : family()) operators.push_back(&entry);
  }
  std::ranges::sort(operators, {}, &Operator::name);
  BURNISH_CHECK(std::ranges::adjacent_find(operators, {}, &Operator::name) == operators.end());
  return operators;
}

}  // namespace

void PendingNode::become(std::string new_op, std::vector<ValueId> new_inputs,
                         Attributes new_attributes) {
  op = std::move(new_op);
  inputs = std::move(new_inputs);
  attributes = std::move(new_attributes);
}

bool Operator::has_attribute(std::string_view attribute) const {
  return attribute.find(' ') == std::string_view::npos &&
         cat(" {} ", attributes).find(cat(" {} ", attribute)) != std::string::npos;
}

std::span<const Operator> core_operators() { return kCoreOperators; }

std::span<const Operator* const> all_operators() {
  static const std::vector<const Operator*> operators = sorted_operators();
  return operators;
}

const Operator* find_operator(std::string_view name) {
  const auto operators = all_operators();
  const auto found = std::ranges::lower_bound(operators, name, {}, &Operator::name);
  return found != operators.end() && (*found)->name == name ? *found : nullptr;
}

}  // namespace burnish::onnx
