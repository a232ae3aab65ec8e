// What today's language models have besides plain attention, in the standard's spelling and
// Microsoft's.
#include <algorithm>
#include <string>

#include "base/error.h"
#include "formats/expression.h"
#include "formats/onnx/attention.h"
#include "formats/onnx/families.h"

namespace burnish::onnx {
namespace {

void expand_rms_norm(PendingNode& node, Emitter& emit) {
  node.results = {rms_norm(emit.input(0), emit.input(1), node.attributes.get<int64_t>("axis", -1),
                           node.attributes.get<float>("epsilon", 1e-5F))};
}

// Turns pairs of features by the angles in `cos` and `sin`, which are [batch, position, pair].
Expr rotate(const Attributes& attributes, const Expr& input, const Expr& cos, const Expr& sin,
            int64_t heads) {
  const bool merged = input.rank() == 3;
  if (merged && heads < 1) fail("the number of heads must be positive");
  if (!merged && input.rank() != 4) fail("the input must have 3 or 4 dimensions");
  const Expr x = merged ? input.reshape(Ints{0, 0, heads, -1}) : input;
  const Expr c = cos.unsqueeze({merged ? 2 : 1});
  const Expr s = sin.unsqueeze({merged ? 2 : 1});
  const int64_t given = attributes.get<int64_t>("rotary_embedding_dim", 0);
  const int64_t width = given != 0 ? given : x.fixed_size(3);
  if (width < 0 || width % 2 != 0) fail("{} features do not make pairs", width);

  const bool interleaved = attributes.get<int64_t>("interleaved", 0) != 0;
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
  node.results = {rotate(node.attributes, emit.input(0), table(1), table(2),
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
  node.results = {rotate(node.attributes, x, emit.input(2).gather(positions),
                         emit.input(3).gather(positions), heads)};
}

// Attention over a cache in which each sequence of the batch has its own length.
class GroupQueryAttention {
 public:
  GroupQueryAttention(const PendingNode& node, Emitter& emit)
      : node_(node), emit_(emit), positions_(find_positions()) {}

  std::vector<ValueId> results() const {
    const Expr q = turned(heads_of(kQuery));
    const Expr keys = cached(kPastKey, turned(heads_of(kKey)));
    const Expr values = cached(kPastValue, heads_of(kValue));
    const Expr k = repeat_heads(keys, q);
    const Expr v = repeat_heads(values, q);
    const float given = node_.attributes.get<float>("scale", 0);
    const float scale = given != 0 ? given : score_scale({}, q);
    const float cap = node_.attributes.get<float>("softcap", 0);
    const bool has_sink = node_.has_input(kSink) || setting("smooth_softmax") == 1;
    if (cap <= 0 && !has_sink)
      return {merge_heads(attend(q, k, v, bias(q, k), scale)), keys, values};

    Expr scores = q("MatMul", {k.transpose({0, 1, 3, 2})}) * scale;
    scores = (cap > 0 ? (scores / cap)("Tanh") * cap : scores) + bias(q, k);
    if (has_sink) {
      // One more score, whose share of the weight goes nowhere.
      const Expr sink = node_.has_input(kSink) ? emit_.input(kSink).along(1, 4) : q.like(0);
      scores = concat({sink("Expand", {concat({q.shape(0, 3), q.ints({1})})}), scores}, 3);
    }
    const Expr weights = has_sink ? scores("Softmax").slice(3, 1) : scores("Softmax");
    return {merge_heads(weights("MatMul", {v})), keys, values};
  }

 private:
  enum Input : uint8_t {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLastPositions,
    kTotal,
    kCos,
    kSin,
    kRotaryPositions,
    kBias,
    kSink
  };

  int64_t setting(std::string_view name) const { return node_.attributes.get<int64_t>(name, 0); }
  Expr total() const { return emit_.input(kTotal).cast(DType::kInt64).reshape(Ints{1}); }

  // Of each new token in its sequence: [batch, token]. A first prompt is padded at its end.
  Expr find_positions() const {
    const Expr tokens = emit_.input(kQuery).size(1);
    const Expr ends = emit_.input(kLastPositions).cast(DType::kInt64).reshape(Ints{-1, 1}) + 1;
    return (ends - tokens)("Max", {tokens.like(0)}) + tokens.range();
  }

  // Without keys, the query holds the heads of all three.
  Expr heads_of(Input index) const {
    const int64_t query_heads = setting("num_heads");
    const int64_t key_heads = setting("kv_num_heads");
    if (std::min(query_heads, key_heads) < 1 || std::max(query_heads, key_heads) > INT32_MAX) {
      fail("the numbers of heads must be positive");
    }
    const int64_t count = index == kQuery ? query_heads : key_heads;
    if (node_.has_input(kKey)) return split_heads(emit_.input(index), count);
    const int64_t first = index == kQuery ? 0 : query_heads + (index - kKey) * key_heads;
    return split_heads(emit_.input(kQuery), query_heads + 2 * key_heads)
        .slice(1, first, first + count);
  }

  Expr turned(const Expr& x) const {
    if (setting("do_rotary") == 0) return x;
    const Expr at = node_.has_input(kRotaryPositions) ? emit_.input(kRotaryPositions) : positions_;
    return rotate({{"interleaved", setting("rotary_interleaved")},
                   {"rotary_embedding_dim", 2 * emit_.input(kCos).fixed_size(1)}},
                  x, emit_.input(kCos).gather(at), emit_.input(kSin).gather(at), 0);
  }

  // The past, grown to the total length if it is shorter, with `x` written at its positions.
  Expr cached(Input past_index, const Expr& x) const {
    if (!node_.has_input(past_index)) return x;
    const Expr past = emit_.input(past_index);
    const Expr growth = (total() - past.size(2))("Max", {past.ints({0})});
    const Expr grown = past("Pad", {concat({past.ints({0}), growth}), kNoValue, past.ints({2})});
    const Expr rows = concat({x.shape(0, 3), x.ints({1})});
    std::vector<Expr> coordinates;
    for (const Expr& along : {x.positions(0), x.positions(1), positions_.unsqueeze({1, 3})}) {
      coordinates.push_back(along("Expand", {rows}));
    }
    // The new keys tell the sizes that the cache's declaration may leave open.
    const Expr sized = grown.reshape(concat({x.shape(0, 2), grown.size(2), x.size(3)}));
    return sized("ScatterND", {concat(coordinates, 3), x});
  }

  Expr bias(const Expr& q, const Expr& k) const {
    const Expr lead = k.size(2).range() - positions_.unsqueeze({1, 3});
    Expr allowed = lead("LessOrEqual", {lead.like(0)});
    if (const int64_t window = setting("local_window_size"); window > 0) {
      allowed = allowed("And", {lead("Greater", {lead.ints({-window})})});
    }
    Expr given = emit_.optional_input(kBias);
    if (given.is_given()) {
      given =
          given("Pad", {concat({q.ints({0}), k.size(2) - given.size(3)}), kNoValue, q.ints({3})});
    }
    return close_unless(allowed, given, q);
  }

  const PendingNode& node_;
  Emitter& emit_;
  Expr positions_;
};

void expand_group_query_attention(PendingNode& node, Emitter& emit) {
  if (node.needs(3)) unsupported("the output of the scores");
  if (node.inputs.size() > 12) unsupported("a quantized cache, or norms of queries and keys");
  node.results = GroupQueryAttention(node, emit).results();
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

constexpr Operator kDecoderOperators[] = {
    {"CausalConvWithState", "activation dilation", expand_causal_conv},
    {"LinearAttention", "chunk_size kv_num_heads q_num_heads scale update_rule", nullptr,
     screen_linear_attention},
    {"RMSNormalization", "axis epsilon stash_type", expand_rms_norm},
    {"RotaryEmbedding", "interleaved num_heads rotary_embedding_dim", expand_rotary},
    // ONNX Runtime's name for RMSNormalization, which it put into the standard's domain.
    {"SimplifiedLayerNormalization", "axis epsilon stash_type", expand_rms_norm},
    {"com.microsoft.GroupQueryAttention",
     "do_rotary kv_num_heads local_window_size num_heads qk_output rotary_interleaved scale "
     "smooth_softmax softcap",
     expand_group_query_attention},
    {"com.microsoft.RotaryEmbedding", "interleaved num_heads rotary_embedding_dim scale",
     expand_microsoft_rotary},
};

}  // namespace

std::span<const Operator> decoder_operators() { return kDecoderOperators; }

}  // namespace burnish::onnx
