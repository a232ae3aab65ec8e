#include "passes/channel_affine.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/elements.h"
#include "passes/match.h"

namespace burnish {
namespace {

std::optional<ChannelAffine> read_batch_norm(const Rewriter& graph, const Node& node) {
  if (node.attributes.get<int64_t>("training_mode", 0) != 0) return std::nullopt;
  if (graph.type(node.inputs[0]).rank() < 2) return std::nullopt;
  std::vector<std::vector<double>> parameters;
  for (const int index : {1, 2, 3, 4}) {
    const Tensor* constant = graph.constant(node.inputs[index]);
    if (!constant) return std::nullopt;
    parameters.push_back(to_doubles(*constant));
  }
  const std::vector<double>& mean = parameters[2];
  const std::vector<double>& variance = parameters[3];
  const double epsilon = node.attributes.get<float>("epsilon", 1e-5F);

  ChannelAffine affine = {node.inputs[0], {parameters[0], 1}, {parameters[1], 1}};
  for (size_t channel = 0; channel < mean.size(); ++channel) {
    affine.scale.values[channel] /= std::sqrt(variance[channel] + epsilon);
    affine.shift.values[channel] -= mean[channel] * affine.scale.values[channel];
  }
  return affine;
}

std::optional<ChannelAffine> read_arithmetic(const Rewriter& graph, const Node& node) {
  const bool constant_first = graph.constant(node.inputs[0]) != nullptr;
  const ValueId x = node.inputs[constant_first ? 1 : 0];
  const ValueId other = node.inputs[constant_first ? 0 : 1];
  if ((node.op == "Div" && constant_first) || !keeps_shape(graph, x, other)) return std::nullopt;
  std::optional<PerChannel> operand = as_per_channel(graph.constant(other), graph.type(x).rank());
  if (!operand) return std::nullopt;

  for (double& value : operand->values) {
    if (node.op == "Div") value = 1 / value;
    if (node.op == "Sub" && !constant_first) value = -value;
  }
  ChannelAffine affine = {x};
  if (node.op == "Sub" && constant_first) affine.scale = {{-1.0}};
  (node.op == "Mul" || node.op == "Div" ? affine.scale : affine.shift) = std::move(*operand);
  return affine;
}

}  // namespace

std::optional<PerChannel> as_per_channel(const Tensor* constant, int rank) {
  if (!constant || constant->dtype() != DType::kFloat32) return std::nullopt;
  if (constant->rank() > rank || constant->size() == 0) return std::nullopt;
  if (constant->size() == 1) return PerChannel{to_doubles(*constant)};
  const Shape& shape = constant->shape();
  const auto varying = std::ranges::find(shape, constant->size());
  if (varying == shape.end()) return std::nullopt;
  return PerChannel{to_doubles(*constant), rank - static_cast<int>(shape.end() - varying)};
}

std::optional<ChannelAffine> as_channel_affine(const Rewriter& graph, const Node& node) {
  if (!yields_float32(graph, node)) return std::nullopt;
  if (node.op == "BatchNormalization") return read_batch_norm(graph, node);
  if (node.op == "Mul" || node.op == "Div" || node.op == "Add" || node.op == "Sub") {
    return read_arithmetic(graph, node);
  }
  return std::nullopt;
}

}  // namespace burnish
