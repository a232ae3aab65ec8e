// Folds batch norms, and any other constant scale or shift of each channel, into the weights and
// bias of the Conv, Gemm or MatMul before them. Transposes may lie between.
//
//   c = Conv(x, w)
//   y = BatchNormalization(c, ...)      =>   y = Conv(x, w', b')
//
//   m = MatMul(x, w)                         m = MatMul(x, w')
//   a = Add(m, b)                       =>   a = Add(m, b')
//   t = Transpose(a)                         y = Transpose(a)
//   y = Mul(t, gamma)
#include <algorithm>
#include <cmath>
#include <utility>

#include "passes/channel_affine.h"
#include "passes/constants.h"
#include "passes/movement.h"
#include "passes/passes.h"

namespace burnish {
namespace {

// A node whose second input holds constant weights for each channel of its output.
struct Layer {
  const Node* node = nullptr;
  const Node* add = nullptr;  // Holds a MatMul's bias.
  int weight_axis = 0;
  int output_axis = 1;
  std::optional<PerChannel> bias;
};

std::optional<Layer> match_matmul(const Rewriter& graph, const Node& last) {
  Layer layer = {.node = &last, .weight_axis = 1};
  layer.output_axis = graph.type(last.outputs[0]).rank() - 1;
  if (last.op == "Add") {
    const std::optional<ChannelAffine> bias = as_channel_affine(graph, last);
    if (!bias || (bias->axis() >= 0 && bias->axis() != layer.output_axis)) return std::nullopt;
    layer.node = graph.private_producer(bias->x);
    layer.add = &last;
    layer.bias = bias->shift;
  }
  if (!layer.node || layer.node->op != "MatMul" || layer.output_axis < 0) return std::nullopt;
  return graph.type(layer.node->inputs[1]).rank() == 2 ? std::optional(layer) : std::nullopt;
}

std::optional<Layer> match_layer(const Rewriter& graph, ValueId id) {
  const Node* node = graph.private_producer(id);
  if (!node) return std::nullopt;
  if (node->op != "Conv" && node->op != "Gemm") return match_matmul(graph, *node);

  Layer layer = {node};
  if (node->op == "Gemm" && node->attributes.get<int64_t>("transB", 0) == 0) layer.weight_axis = 1;
  if (!node->has_input(2)) return layer;
  layer.bias = as_per_channel(graph.constant(node->inputs[2]), 2);
  if (!layer.bias || layer.bias->axis == 0) return std::nullopt;
  for (double& value : layer.bias->values) value *= node->attributes.get<float>("beta", 1);
  return layer;
}

bool all_equal(const PerChannel& constants, double value) {
  return std::ranges::count(constants.values, value) == std::ssize(constants.values);
}

// These two give nothing if a result is not finite: a sum of infinities need not be one.
std::optional<Tensor> scaled_weights(const Tensor& weights, int axis, const PerChannel& scale) {
  const int64_t channels = weights.shape()[axis];
  const int64_t run = element_count(std::span(weights.shape()).subspan(axis + 1));
  Tensor result(DType::kFloat32, weights.shape());
  const std::span<const float> from = weights.values<float>();
  const std::span<float> to = result.values<float>();
  bool finite = true;
  for (size_t index = 0; index < to.size();) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const double factor = scale[channel];
      for (const size_t end = index + run; index < end; ++index) {
        to[index] = static_cast<float>(from[index] * factor);
        finite &= std::isfinite(to[index]);
      }
    }
  }
  return finite ? std::optional(result) : std::nullopt;
}

std::optional<Tensor> shifted_bias(const Layer& layer, int64_t channels,
                                   const ChannelAffine& affine) {
  std::vector<float> bias;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double before = layer.bias ? (*layer.bias)[channel] : 0;
    bias.push_back(static_cast<float>(before * affine.scale[channel] + affine.shift[channel]));
    if (!std::isfinite(bias.back())) return std::nullopt;
  }
  return Tensor::of({channels}, bias);
}

// Adds `layer` again with `affine` folded in.
std::optional<ValueId> add_folded(Rewriter& graph, const Layer& layer,
                                  const ChannelAffine& affine) {
  const Node& node = *layer.node;
  const Tensor* weights = graph.constant(node.inputs[1]);
  if (!weights || weights->size() == 0) return std::nullopt;
  const std::optional<Tensor> bias =
      shifted_bias(layer, weights->shape()[layer.weight_axis], affine);
  if (!bias) return std::nullopt;

  std::vector<ValueId> inputs = {node.inputs[0], node.inputs[1]};
  if (!all_equal(affine.scale, 1)) {
    // Weights that others read would be stored twice.
    if (graph.uses(node.inputs[1]) > 1 && weights->size() > kSmallConstant) return std::nullopt;
    std::optional<Tensor> scaled = scaled_weights(*weights, layer.weight_axis, affine.scale);
    if (!scaled) return std::nullopt;
    inputs[1] = graph.add_constant("weights", std::move(*scaled));
  }
  Attributes attributes = node.attributes;
  attributes.erase("beta");
  if (!layer.bias && all_equal(affine.shift, 0)) return graph.rebuild(node, inputs, attributes);

  const ValueId bias_id = graph.add_constant("bias", *bias);
  if (node.op != "MatMul") return graph.rebuild(node, {inputs[0], inputs[1], bias_id}, attributes);
  const ValueId product = graph.rebuild(node, inputs, attributes);
  return layer.add ? graph.rebuild(*layer.add, {product, bias_id}, {})
                   : graph.add("Add", {product, bias_id});
}

bool fold_norm_at(Rewriter& graph, const Node& root) {
  constexpr size_t kMaxTransposes = 4;
  const std::optional<ChannelAffine> affine = as_channel_affine(graph, root);
  // An Add right after a MatMul is that layer's bias already.
  if (!affine || (root.op == "Add" && graph.producer(affine->x, "MatMul"))) return false;

  ValueId source = affine->x;
  int64_t axis = affine->axis();
  std::vector<const Node*> transposes;
  while (const Node* transpose = graph.private_producer(source, "Transpose")) {
    const std::optional<Ints> permutation = permutation_of(graph, *transpose);
    if (!permutation || transposes.size() == kMaxTransposes) return false;
    if (axis >= 0) axis = (*permutation)[axis];
    transposes.insert(transposes.begin(), transpose);
    source = transpose->inputs[0];
  }
  const std::optional<Layer> layer = match_layer(graph, source);
  if (!layer || (axis >= 0 && axis != layer->output_axis)) return false;
  std::optional<ValueId> result = add_folded(graph, *layer, *affine);
  if (!result) return false;

  for (const Node* transpose : transposes) {
    result = graph.rebuild(*transpose, {*result}, transpose->attributes);
  }
  return graph.replace(*result);
}

}  // namespace

int fold_batch_norm(Graph& graph) { return Rewriter::run(graph, {fold_norm_at}); }

}  // namespace burnish
