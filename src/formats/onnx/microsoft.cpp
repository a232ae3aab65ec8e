// The operators that ONNX Runtime's optimizer fuses layers into, taken apart again.
#include <algorithm>
#include <functional>
#include <string>

#include "base/error.h"
#include "formats/expression.h"
#include "formats/onnx/attention.h"
#include "formats/onnx/families.h"
#include "formats/onnx/quantized.h"
#include "ir/elements.h"
#include "ops/axes.h"
#include "ops/evaluate.h"

namespace burnish::onnx {
namespace {

Expr plus_optional(const Expr& x, const Expr& bias) { return bias.is_given() ? x + bias : x; }

void expand_gelu(PendingNode& node, Emitter& emit) {
  node.results = {plus_optional(emit.input(0), emit.optional_input(1))("Gelu")};
}

void expand_fast_gelu(PendingNode& node, Emitter& emit) {
  const Expr x = plus_optional(emit.input(0), emit.optional_input(1));
  node.results = {x("Gelu", {}, {{"approximate", std::string("tanh")}})};
}

void expand_quick_gelu(PendingNode& node, Emitter& emit) {
  node.results = {swish(emit.input(0), node.attributes.get<float>("alpha", 1.702F))};
}

void expand_fused_matmul(PendingNode& node, Emitter& emit) {
  const auto operand = [&](size_t index, const std::string& letter) {
    const Expr x = emit.input(index);
    if (x.rank() < 2) return x;
    Ints order = all_axes(x.rank());
    if (node.attributes.get<int64_t>("transBatch" + letter, 0) != 0) {
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    }
    if (node.attributes.get<int64_t>("trans" + letter, 0) != 0) {
      std::swap(order[order.size() - 2], order.back());
    }
    return x.transpose(order);
  };
  const Expr product = operand(0, "A")("MatMul", {operand(1, "B")});
  const float alpha = node.attributes.get<float>("alpha", 1);
  node.results = {alpha == 1 ? product : product * alpha};
}

// Takes the activation's attributes from `node`. Its parameters are alpha and beta, or Clip's
// bounds.
std::function<Expr(const Expr&)> take_activation(PendingNode& node) {
  const auto op = node.attributes.get<std::string>("activation", "Identity");
  constexpr std::string_view kKnown[] = {"Clip", "HardSigmoid", "Identity", "LeakyRelu",
                                         "Relu", "Sigmoid",     "Softplus", "Tanh"};
  if (std::ranges::find(kKnown, op) == std::end(kKnown)) unsupported("the activation {}", op);
  auto parameters = node.attributes.get<std::vector<float>>("activation_params", {});
  for (const char* name : {"activation_alpha", "activation_beta"}) {
    if (node.attributes.has(name)) parameters.push_back(node.attributes.get<float>(name));
  }
  for (const char* name :
       {"activation", "activation_params", "activation_alpha", "activation_beta"}) {
    node.attributes.erase(name);
  }
  if (op == "Clip" && parameters.size() != 2) fail("Clip needs two activation_params");
  return [=](const Expr& x) {
    if (op == "Clip") return x(op, {x.like(parameters[0]), x.like(parameters[1])});
    Attributes attributes;
    if (!parameters.empty()) attributes.set("alpha", parameters[0]);
    if (parameters.size() > 1) attributes.set("beta", parameters[1]);
    return x(op, {}, attributes);
  };
}

// FusedConv and FusedGemm. A fourth input is added before the activation.
void expand_fused_layer(PendingNode& node, Emitter& emit) {
  const auto activate = take_activation(node);
  std::vector<ValueId> weights = {emit.input(1)};
  if (node.has_input(2)) weights.push_back(emit.input(2));
  const Expr y = emit.input(0)(node.op == "FusedConv" ? "Conv" : "Gemm", weights, node.attributes);
  node.results = {activate(plus_optional(y, emit.optional_input(3)))};
}

float epsilon_of(const PendingNode& node) { return node.attributes.get<float>("epsilon", 1e-12F); }

Expr layer_norm(const PendingNode& node, const Expr& x, const Expr& gain, const Expr& bias) {
  std::vector<ValueId> parameters = {gain};
  if (bias.is_given()) parameters.push_back(bias);
  return x("LayerNormalization", parameters, {{"epsilon", epsilon_of(node)}});
}

void screen_skip_norm(PendingNode& node) {
  if (node.needs(1) || node.needs(2)) unsupported("the statistics that training uses");
}

void expand_skip_layer_norm(PendingNode& node, Emitter& emit) {
  const Expr sum = plus_optional(emit.input(0), emit.optional_input(4)) + emit.input(1);
  node.results = {layer_norm(node, sum, emit.input(2), emit.optional_input(3)), kNoValue, kNoValue,
                  sum};
}

void expand_skip_rms_norm(PendingNode& node, Emitter& emit) {
  const Expr sum = plus_optional(emit.input(0), emit.optional_input(3)) + emit.input(1);
  node.results = {rms_norm(sum, emit.input(2), -1, epsilon_of(node)), kNoValue, kNoValue, sum};
}

// The second output is the number of tokens that the mask keeps.
void expand_embed_layer_norm(PendingNode& node, Emitter& emit) {
  const Expr ids = emit.input(0);
  const Expr positions = node.has_input(8) ? emit.input(8) : ids.positions(1);
  Expr sum = emit.input(2).gather(ids) + emit.input(3).gather(positions);
  if (node.has_input(1)) sum = sum + emit.input(4).gather(emit.input(1));
  node.results = {layer_norm(node, sum, emit.input(5), emit.input(6)), kNoValue, sum};
  if (!node.needs(1)) return;
  const Expr mask = node.has_input(7) ? emit.input(7) : ids * 0;
  node.results[1] =
      mask("Equal", {mask.like(1)}).cast(DType::kInt32).reduce("ReduceSum", {1}, false);
}

// The columns [begin, end). A weight is cut now, as the passes would not copy a shared one.
Expr columns(Emitter& emit, const Expr& x, int64_t begin, int64_t end) {
  if (!x.is_given()) return x;
  const Tensor* weight = emit.constant(x);
  if (!weight) return x.slice(-1, begin, end);
  const Tensor part =
      evaluate("Slice", {*weight, ints_tensor({begin}), ints_tensor({end}), ints_tensor({-1})});
  return {emit, emit.tensor("columns", part)};
}

// Whether a key counts. The mask is flags for each key, or for each query and key, or else a vector
// of where each sequence ends, which may go on with where each starts.
Expr kept_keys(const Expr& given, const Expr& q, const Expr& k) {
  const Expr mask = given.cast(DType::kInt64);
  if (mask.rank() == 2 || mask.rank() == 3) {
    return mask("Greater", {mask.like(0)}).unsqueeze(mask.rank() == 2 ? Ints{1, 2} : Ints{1});
  }
  if (mask.rank() != 1) unsupported("a mask of rank {}", mask.rank());
  const Expr batch = q.size(0);
  const Expr missing = concat({mask.ints({0}), batch * 2 - mask.size(0)});
  const Expr bounds = mask("Pad", {missing}).reshape(concat({mask.ints({2}), batch}));
  const Expr keys = k.size(2).range();
  return keys("Less", {bounds.at(0).along(0, 4)})(
      "And", {keys("GreaterOrEqual", {bounds.at(1).along(0, 4)})});
}

// `k` and `v` include the past.
Expr masked_attention(const PendingNode& node, const Expr& q, const Expr& k, const Expr& v,
                      const Expr& mask, Expr bias) {
  if (mask.is_given()) {
    const Expr penalty = q.like(node.attributes.get<float>("mask_filter_value", -10000));
    bias = plus_optional(where(kept_keys(mask, q, k), q.like(0), penalty), bias);
  }
  if (node.attributes.get<int64_t>("unidirectional", 0) != 0) {
    const Expr lead = key_lead(q, k, k.size(2) - q.size(2));
    bias = close_unless(lead("LessOrEqual", {lead.like(0)}), bias, q);
  }
  const float scale = node.attributes.get<float>("scale", 0);
  return merge_heads(attend(q, k, v, bias, scale != 0 ? scale : score_scale({}, q)));
}

void screen_attention(PendingNode& node) {
  if (node.attributes.get<int64_t>("do_rotary", 0) != 0) unsupported("do_rotary");
  if (node.attributes.get<int64_t>("past_present_share_buffer", 0) != 0) {
    unsupported("a cache that is updated in place");
  }
}

struct AttentionInputs {
  // The product of the input and the columns [begin, end) of the weights.
  std::function<Expr(int64_t begin, int64_t end)> project;
  Expr mask;
  Expr past;
  Expr score_bias;
};

// The projections are part of it, and keys and values share one cache.
void expand_projected_attention(PendingNode& node, Emitter& emit, const AttentionInputs& inputs) {
  const Expr weights = emit.input(1);
  const int64_t total = weights.fixed_size(1);
  const Ints widths = node.attributes.get<Ints>("qkv_hidden_sizes", Ints(3, total / 3));
  const auto fits = [&](int64_t width) { return width > 0 && width < total; };
  if (widths.size() != 3 || !std::ranges::all_of(widths, fits) ||
      widths[0] + widths[1] + widths[2] != total) {
    fail("the {} columns of the weights do not split into {}", total, widths);
  }
  std::vector<Expr> qkv;
  int64_t begin = 0;
  for (const int64_t width : widths) {
    const Expr product = inputs.project(begin, begin + width);
    const Expr bias = columns(emit, emit.optional_input(2), begin, begin + width);
    qkv.push_back(
        split_heads(plus_optional(product, bias), node.attributes.get<int64_t>("num_heads")));
    begin += width;
  }
  if (inputs.past.is_given()) {
    for (const int i : {1, 2}) qkv[i] = after_past(inputs.past.at(i - 1), qkv[i]);
  }
  node.results = {masked_attention(node, qkv[0], qkv[1], qkv[2], inputs.mask, inputs.score_bias)};
  if (node.needs(1)) node.results.push_back(concat({qkv[1].unsqueeze({0}), qkv[2].unsqueeze({0})}));
}

void expand_fused_attention(PendingNode& node, Emitter& emit) {
  const auto project = [&](int64_t begin, int64_t end) {
    return emit.input(0)("MatMul", {columns(emit, emit.input(1), begin, end)});
  };
  expand_projected_attention(
      node, emit,
      {project, emit.optional_input(3), emit.optional_input(4), emit.optional_input(5)});
}

void expand_quantized_attention(PendingNode& node, Emitter& emit) {
  const Expr x = dequantized(emit.input(0), emit.input(3), emit.optional_input(6), 1);
  const auto project = [&](int64_t begin, int64_t end) {
    const auto part = [&](size_t index) {
      const Expr all = emit.optional_input(index);
      const bool is_shared = all.is_given() && product(all.dims()) == 1;
      return is_shared ? all : columns(emit, all, begin, end);
    };
    return x("MatMul", {dequantized(part(1), part(4), part(7), 1)}).cast(emit.input(3).dtype());
  };
  expand_projected_attention(
      node, emit, {project, emit.optional_input(5), emit.optional_input(8), {emit, kNoValue}});
}

void expand_multi_head_attention(PendingNode& node, Emitter& emit) {
  if (!node.has_input(1) || !node.has_input(2)) unsupported("packed queries, keys and values");
  if (node.inputs.size() > 8) unsupported("a cache that is updated in place");
  if (node.needs(3)) unsupported("the output of the scores");
  std::vector<Expr> qkv;
  int64_t begin = 0;
  for (const size_t index : {0, 1, 2}) {
    Expr x = emit.input(index);
    // Keys and values whose heads are split come from a cache, and have their bias already.
    if (index > 0 && x.rank() == 4) {
      qkv.push_back(x);
      continue;
    }
    if (node.has_input(3)) {
      x = x + columns(emit, emit.input(3), begin, begin + x.fixed_size(-1));
      begin += x.fixed_size(-1);
    }
    qkv.push_back(split_heads(x, node.attributes.get<int64_t>("num_heads")));
  }
  const Expr k = after_past(emit.optional_input(6), qkv[1]);
  const Expr v = after_past(emit.optional_input(7), qkv[2]);
  node.results = {
      masked_attention(node, qkv[0], k, v, emit.optional_input(4), emit.optional_input(5)), k, v};
}

constexpr Operator kMicrosoftOperators[] = {
    {"com.microsoft.Attention",
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
     "rotary_embedding_dim scale unidirectional",
     expand_fused_attention, screen_attention},
    {"com.microsoft.BiasGelu", "", expand_gelu},
    {"com.microsoft.EmbedLayerNormalization", "epsilon mask_index_type", expand_embed_layer_norm},
    {"com.microsoft.FastGelu", "", expand_fast_gelu},
    {"com.microsoft.FusedConv",
     "activation activation_params auto_pad dilations group kernel_shape pads strides",
     expand_fused_layer},
    {"com.microsoft.FusedGemm",
     "activation activation_alpha activation_beta alpha beta transA transB", expand_fused_layer},
    {"com.microsoft.FusedMatMul", "alpha transA transB transBatchA transBatchB",
     expand_fused_matmul},
    {"com.microsoft.Gelu", "", expand_gelu},
    {"com.microsoft.MultiHeadAttention", "mask_filter_value num_heads scale unidirectional",
     expand_multi_head_attention},
    {"com.microsoft.QAttention",
     "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional",
     expand_quantized_attention, screen_attention},
    {"com.microsoft.QuickGelu", "alpha", expand_quick_gelu},
    {"com.microsoft.SkipLayerNormalization", "epsilon", expand_skip_layer_norm, screen_skip_norm},
    {"com.microsoft.SkipSimplifiedLayerNormalization", "epsilon", expand_skip_rms_norm,
     screen_skip_norm},
};

}  // namespace

std::span<const Operator> microsoft_operators() { return kMicrosoftOperators; }

}  // namespace burnish::onnx
