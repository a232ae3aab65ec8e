#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "ir/elements.h"
#include "lower/conversions.h"
#include "lower/expansion.h"
#include "lower/lower.h"
#include "ops/axes.h"
#include "ops/evaluate.h"

namespace burnish {
namespace {

ValueId expand_gemm(const Expansion& e) {
  const Attributes& attributes = e.node.attributes;
  const auto operand = [&](size_t index, std::string_view flag) {
    const ValueId value = e.node.inputs[index];
    return attributes.get<int64_t>(flag, 0) ? e.emit("Transpose", {value}, {{"perm", Ints{1, 0}}})
                                            : value;
  };
  const auto scaled = [&](ValueId value, std::string_view name) {
    const auto factor = attributes.get<float>(name, 1);
    if (factor == 1) return value;
    return e.emit("Mul", {value, e.constant(scalar_tensor(DType::kFloat32, factor))});
  };
  if (e.rank(0) != 2 || e.rank(1) != 2) return kNoValue;
  const ValueId product =
      scaled(e.emit("MatMul", {operand(0, "transA"), operand(1, "transB")}), "alpha");
  if (!e.node.has_input(2) || attributes.get<float>("beta", 1) == 0) return product;
  return e.emit("Add", {product, scaled(e.node.inputs[2], "beta")});
}

ValueId expand_batch_norm(const Expansion& e) {
  std::vector<std::vector<double>> stats;  // Scale, bias, mean and variance.
  for (size_t i = 1; i <= 4; ++i) {
    const Tensor* tensor = e.graph.constant(e.node.input(i));
    if (!tensor || e.rank(0) < 2) return kNoValue;
    stats.push_back(to_doubles(*tensor));
  }
  const double epsilon = e.node.attributes.get<float>("epsilon", 1e-5F);
  std::vector<float> factors;
  std::vector<float> offsets;
  for (size_t c = 0; c < stats[0].size(); ++c) {
    const double factor = stats[0][c] / std::sqrt(stats[3][c] + epsilon);
    factors.push_back(factor);
    offsets.push_back(stats[1][c] - stats[2][c] * factor);
  }
  Shape shape(e.rank(0) - 1, 1);
  shape[0] = std::ssize(factors);
  const ValueId scaled = e.emit("Mul", {e.node.inputs[0], e.constant(Tensor::of(shape, factors))});
  return e.emit("Add", {scaled, e.constant(Tensor::of(shape, offsets))});
}

ValueId expand_global_pool(const Expansion& e) {
  if (e.rank(0) < 3) return kNoValue;
  Ints axes = all_axes(e.rank(0));
  axes.erase(axes.begin(), axes.begin() + 2);
  return e.emit(e.node.op == "GlobalMaxPool" ? "ReduceMax" : "ReduceMean",
                {e.node.inputs[0], e.constant(ints_tensor(axes))});
}

// Gives attention without heads a single one.
ValueId expand_attention(const Expansion& e) {
  if (e.rank(0) != 3 || e.rank(1) != 3 || e.rank(2) != 3 ||
      (e.node.has_input(3) && e.rank(3) < 0)) {
    return kNoValue;
  }
  const ValueId axis = e.constant(ints_tensor({1}));
  std::vector<ValueId> inputs = e.node.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (e.node.has_input(i) && e.rank(i) == 3) inputs[i] = e.emit("Unsqueeze", {inputs[i], axis});
  }
  return e.emit("Squeeze", {e.emit(e.node.op, inputs, e.node.attributes), axis});
}

struct ExpansionRule {
  std::string_view op;
  ValueId (*expand)(const Expansion&);
  DType result = DType::kFloat32;
};

constexpr ExpansionRule kExpansionRules[] = {
    {"Gemm", expand_gemm},
    {"ConvTranspose", expand_conv_transpose},
    {"MatMulInteger", expand_integer_matmul, DType::kInt32},
    {"MaxPool", expand_byte_pool, DType::kUint8},
    {"MaxPool", expand_byte_pool, DType::kInt8},
    {"BatchNormalization", expand_batch_norm},
    {"GlobalAveragePool", expand_global_pool},
    {"GlobalMaxPool", expand_global_pool},
    {"ScaledAttention", expand_attention},
    {"Sum", expand_variadic},
    {"Min", expand_variadic},
    {"Max", expand_variadic},
    {"ReduceL2", expand_l2},
    {"LogSoftmax", expand_log_softmax},
    {"ConstantOfShape", expand_fill},
    {"LpPool", expand_lp_pool},
};

ValueId expand(Graph& graph, const Node& node) {
  for (const ExpansionRule& rule : kExpansionRules) {
    if (rule.op == node.op && rule.result == graph[node.outputs[0]].type.dtype) {
      return rule.expand({graph, node});
    }
  }
  return kNoValue;
}

// Nothing unless all inputs are constants.
std::optional<Tensor> fold(const Graph& graph, const Node& node) {
  std::vector<const Tensor*> inputs;
  for (const ValueId id : node.inputs) {
    if (id != kNoValue && !graph.constant(id)) return std::nullopt;
    inputs.push_back(graph.constant(id));
  }
  return evaluate_node(node, inputs)[0];
}

// Exporters share equal weights through Identity and store them in narrow types, and kernels must
// see that they are constant.
std::optional<Tensor> as_weight(const Graph& graph, const Node& node) {
  const bool converts = node.op == "Identity" || node.op == "Cast" || node.op == "QuantizeLinear" ||
                        node.op == "DequantizeLinear";
  return converts ? fold(graph, node) : std::nullopt;
}

}  // namespace

ValueId Expansion::derive(std::string op, std::vector<ValueId> inputs,
                          Attributes attributes) const {
  std::optional<Tensor> result = fold(graph, {op, inputs, {0}, attributes});
  return result ? constant(std::move(*result))
                : emit(std::move(op), std::move(inputs), std::move(attributes));
}

void expand_composites(Graph& graph) {
  const std::vector<bool> narrow = find_narrow_weights(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    const bool waits = widens_constant(graph, node) && narrow[node.outputs[0]];
    if (std::optional<Tensor> weight = waits ? std::nullopt : as_weight(graph, node)) {
      graph[node.outputs[0]].constant = std::move(weight);
    } else if (expand(graph, node) != kNoValue) {
      graph.nodes.back().outputs[0] = node.outputs[0];
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
}

}  // namespace burnish
