// What today's language models have besides attention, in the standard's spelling and Microsoft's.
#include <algorithm>
#include <string>

#include "base/error.h"
#include "formats/expression.h"
#include "formats/onnx/families.h"

namespace burnish::onnx {
namespace {

void expand_rms_norm(PendingNode& node, Emitter& emit) {
  node.results = {rms_norm(emit.input(0), emit.input(1), node.attributes.get<int64_t>("axis", -1),
                           node.attributes.get<float>("epsilon", 1e-5F))};
}

// Turns pairs of features by the angles in `cos` and `sin`, which are [batch, position, pair].
Expr rotate(const PendingNode& node, const Expr& input, const Expr& cos, const Expr& sin,
            int64_t heads) {
  const bool merged = input.rank() == 3;
  if (merged && heads < 1) fail("the number of heads must be positive");
  if (!merged && input.rank() != 4) fail("the input must have 3 or 4 dimensions");
  const Expr x = merged ? input.reshape(Ints{0, 0, heads, -1}) : input;
  const Expr c = cos.unsqueeze({merged ? 2 : 1});
  const Expr s = sin.unsqueeze({merged ? 2 : 1});
  const int64_t given = node.attributes.get<int64_t>("rotary_embedding_dim", 0);
  const int64_t width = given != 0 ? given : x.fixed_size(3);
  if (width < 0 || width % 2 != 0) fail("{} features do not make pairs", width);

  const bool interleaved = node.attributes.get<int64_t>("interleaved", 0) != 0;
  const auto side = [&](int64_t which) {
    if (!interleaved) return x.slice(3, which * width / 2, width / (2 - which));
    return x("Slice", {x.ints({which}), x.ints({width}), x.ints({3}), x.ints({2})});
  };
  const Expr a = side(0);
  const Expr b = side(1);
  std::vector<Expr> parts = {a * c - b * s, a * s + b * c};
  if (interleaved) {
    const Expr pairs = concat({parts[0].unsqueeze({4}), parts[1].unsqueeze({4})}, 4);
    parts = {pairs.reshape(Ints{0, 0, 0, width})};
  }
  if (x.dim(3) != width) parts.push_back(x.slice(3, width));
  const Expr result = parts.size() == 1 ? parts[0] : concat(parts, 3);
  return merged ? result.reshape(input.shape()) : result;
}

void expand_rotary(PendingNode& node, Emitter& emit) {
  const auto table = [&](size_t index) {
    return node.has_input(3) ? emit.input(index).gather(emit.input(3)) : emit.input(index);
  };
  node.results = {rotate(node, emit.input(0), table(1), table(2),
                         node.attributes.get<int64_t>("num_heads", 0))};
}

void expand_microsoft_rotary(PendingNode& node, Emitter& emit) {
  if (node.attributes.get<float>("scale", 1) != 1) unsupported("a scale");
  const Expr x = emit.input(0);
  Expr positions = emit.input(1);
  // A single number is the first position.
  if (positions.rank() < 2) positions = (x.size(-2).range() + positions).unsqueeze({0});
  int64_t heads = node.attributes.get<int64_t>("num_heads", 0);
  if (heads == 0) heads = x.fixed_size(-1) / 2 / std::max<int64_t>(emit.input(2).fixed_size(1), 1);
  node.results = {
      rotate(node, x, emit.input(2).gather(positions), emit.input(3).gather(positions), heads)};
}

// A depthwise convolution over the present and the past, which it hands on.
void expand_causal_conv(PendingNode& node, Emitter& emit) {
  const Expr x = emit.input(0);
  const Expr weights = emit.input(1);
  const auto dilation = node.attributes.get<int64_t>("dilation", 1);
  const Expr history = (weights.size(2) - 1) * x.ints({dilation});
  const Expr joined = node.has_input(3)
                          ? concat({emit.input(3), x}, 2)
                          : x("Pad", {concat({history, x.ints({0})}), kNoValue, x.ints({2})});
  std::vector<ValueId> parameters = {weights};
  if (node.has_input(2)) parameters.push_back(emit.input(2));
  const Expr y =
      joined("Conv", parameters, {{"group", weights.fixed_size(0)}, {"dilations", Ints{dilation}}});

  const auto activation = node.attributes.get<std::string>("activation", "none");
  if (activation != "none" && activation != "silu" && activation != "swish") {
    fail("activation is '{}', expected none, silu or swish", activation);
  }
  node.results = {activation == "none" ? y : y("Silu")};
  if (node.needs(1)) node.results.push_back(joined.slice(2, x.size(2), joined.size(2)));
}

void screen_linear_attention(PendingNode& node) {
  if (node.needs(2)) unsupported("the output of every state");
  node.outputs.resize(std::min<size_t>(node.outputs.size(), 2));
  node.attributes.erase("chunk_size");  // A hint for kernels.
}

constexpr Operator kOperators[] = {
    {"CausalConvWithState", "activation dilation", expand_causal_conv},
    {"LinearAttention", "chunk_size kv_num_heads q_num_heads scale update_rule", nullptr,
     screen_linear_attention},
    {"RMSNormalization", "axis epsilon stash_type", expand_rms_norm},
    {"RotaryEmbedding", "interleaved num_heads rotary_embedding_dim", expand_rotary},
    // ONNX Runtime's name for RMSNormalization, which it put into the standard's domain.
    {"SimplifiedLayerNormalization", "axis epsilon stash_type", expand_rms_norm},
    {"com.microsoft.RotaryEmbedding", "interleaved num_heads rotary_embedding_dim scale",
     expand_microsoft_rotary},
};

}  // namespace

std::span<const Operator> decoder_operators() { return kOperators; }

}  // namespace burnish::onnx
