#include "formats/onnx/attention.h"

#include <cmath>
#include <limits>

#include "base/error.h"
#include "formats/onnx/families.h"

namespace burnish::onnx {
namespace {

constexpr double kClosed = -std::numeric_limits<double>::infinity();
constexpr int64_t kMaxHeads = 1 << 16;

enum Input : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };

// The standard's Attention, with its heads split and its cache joined.
class Attention {
 public:
  Attention(const PendingNode& node, Emitter& emit)
      : node_(node),
        emit_(emit),
        q_(heads_of(kQuery, "q_num_heads")),
        k_(after_past(emit.optional_input(kPastKey), heads_of(kKey, "kv_num_heads"))),
        v_(after_past(emit.optional_input(kPastValue), heads_of(kValue, "kv_num_heads"))),
        bias_(mask_bias()) {
    close_by_position();
  }

  std::vector<ValueId> results() {
    // A query that may look at no key gives zeros, where a softmax would give NaN.
    Expr open(emit_, kNoValue);
    Expr bias = bias_;
    if (node_.has_input(kMask) || node_.has_input(kKeyCounts) || setting("left_window_size") >= 0) {
      const Expr closed = bias.reduce("ReduceMax", {-1})("Equal", {q_.like(kClosed)});
      bias = where(closed, q_.like(0), bias);
      open = closed("Not").cast(q_.dtype());
    }
    const auto if_open = [&](const Expr& rows) { return open.is_given() ? rows * open : rows; };
    const Expr k = repeat_heads(k_, q_);
    const Expr v = repeat_heads(v_, q_).cast(q_.dtype());
    const float scale = score_scale(node_.attributes, q_);
    const float cap = node_.attributes.get<float>("softcap", 0);
    if (cap <= 0 && !node_.needs(3))
      return {finish(if_open(attend(q_, k, v, bias, scale))), k_, v_};

    const Expr raw = q_.widened()("MatMul", {k.widened().transpose({0, 1, 3, 2})}) * scale;
    const Expr capped = cap > 0 ? (raw / cap)("Tanh") * cap : raw;
    const auto plus = [&](const Expr& b) { return b.is_given() ? capped + b.widened() : capped; };
    const Expr weights = if_open(plus(bias)("Softmax").cast(q_.dtype()));
    const Expr output = finish(weights("MatMul", {v}));
    if (!node_.needs(3)) return {output, k_, v_};
    const auto mode = node_.attributes.get<int64_t>("qk_matmul_output_mode", 0);
    if (mode < 0 || mode > 3) fail("qk_matmul_output_mode is {}, expected 0 to 3", mode);
    const Expr stages[] = {raw, capped, mode == 2 ? plus(bias_) : capped, weights};
    return {output, k_, v_, stages[mode].cast(q_.dtype())};
  }

 private:
  int64_t setting(std::string_view name) const { return node_.attributes.get<int64_t>(name, -1); }
  bool has_merged_heads() const { return emit_.input(kQuery).rank() == 3; }
  Expr finish(const Expr& y) const { return has_merged_heads() ? merge_heads(y) : y; }

  Expr heads_of(Input index, std::string_view heads) const {
    const Expr x = emit_.input(index);
    if (x.rank() != (has_merged_heads() ? 3 : 4)) {
      fail("the query, key and value must all have 3 or all have 4 dimensions");
    }
    return has_merged_heads() ? split_heads(x, node_.attributes.get<int64_t>(heads)) : x;
  }

  Expr mask_bias() const {
    const Expr mask = emit_.optional_input(kMask);
    if (!mask.is_given()) return mask;
    const Expr bias = mask.dtype() == DType::kBool ? close_unless(mask, {emit_, kNoValue}, q_)
                                                   : mask.cast(q_.dtype());
    if (node_.opset < 24 || bias.dim(-1) == k_.dim(2)) return bias;
    // The keys past the end of a short mask are closed.
    const Expr pads = concat({bias.ints({0}), k_.size(2) - bias.size(-1)});
    return bias("Pad", {pads, bias.like(kClosed), bias.ints({-1})});
  }

  void close_by_position() {
    Expr counts = emit_.optional_input(kKeyCounts);
    if (counts.is_given()) {
      if (node_.has_input(kPastKey)) fail("a cache and nonpad_kv_seqlen cannot both be given");
      counts = counts.along(0, 4);
      bias_ = close_unless(k_.size(2).range()("Less", {counts}), bias_, q_);
    }
    const bool causal = node_.attributes.get<int64_t>("is_causal", 0) != 0;
    const int64_t behind = setting("left_window_size");
    const int64_t ahead = causal ? 0 : setting("right_window_size");
    if (behind < 0 && ahead < 0) return;
    const Expr lead = key_lead(q_, k_,
                               counts.is_given()           ? counts - q_.size(2)
                               : node_.has_input(kPastKey) ? emit_.input(kPastKey).size(2)
                                                           : q_.ints({0}));
    if (ahead >= 0) bias_ = close_unless(lead("LessOrEqual", {q_.ints({ahead})}), bias_, q_);
    if (behind >= 0) bias_ = close_unless(lead("GreaterOrEqual", {q_.ints({-behind})}), bias_, q_);
  }

  const PendingNode& node_;
  Emitter& emit_;
  Expr q_, k_, v_;
  Expr bias_;
};

void expand_attention(PendingNode& node, Emitter& emit) {
  node.results = Attention(node, emit).results();
}

// Without the subgraphs that would change its scores.
void expand_flex_attention(PendingNode& node, Emitter& emit) {
  const Expr q = emit.input(kQuery);
  node.results = {attend(q, repeat_heads(emit.input(kKey), q), repeat_heads(emit.input(kValue), q),
                         {emit, kNoValue}, score_scale(node.attributes, q))};
}

constexpr Operator kAttentionOperators[] = {
    {"Attention",
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size "
     "scale softcap softmax_precision",
     expand_attention},
    {"ai.onnx.preview.FlexAttention", "scale softmax_precision", expand_flex_attention},
};

}  // namespace

std::span<const Operator> attention_operators() { return kAttentionOperators; }

Expr split_heads(const Expr& x, int64_t heads) {
  if (heads < 1) fail("the number of heads must be positive");
  if (x.rank() != 3) fail("expected [batch, position, feature], found the shape {}", x.dims());
  const Expr count = x.ints({heads});
  return x.reshape(concat({x.shape(0, 2), count, x.size(2) / count})).transpose({0, 2, 1, 3});
}

Expr merge_heads(const Expr& x) {
  const Expr y = x.transpose({0, 2, 1, 3});
  return y.reshape(concat({y.shape(0, 2), y.size(2) * y.size(3)}));
}

Expr repeat_heads(const Expr& x, const Expr& q) {
  if (x.dim(1) == q.dim(1)) return x;
  const int64_t heads = x.fixed_size(1);
  const int64_t query_heads = q.fixed_size(1);
  if (query_heads > kMaxHeads) unsupported("more than {} heads", kMaxHeads);
  if (heads == 0 || query_heads % heads != 0) {
    fail("{} query heads cannot share {} key heads", query_heads, heads);
  }
  Ints sources(query_heads);
  for (int64_t head = 0; head < query_heads; ++head) sources[head] = head * heads / query_heads;
  return x.gather(x.ints(sources), 1);
}

Expr after_past(const Expr& past, const Expr& x) {
  return past.is_given() ? concat({past, x}, 2) : x;
}

Expr close_unless(const Expr& allowed, const Expr& bias, const Expr& q) {
  return where(allowed, bias.is_given() ? bias : q.like(0), q.like(kClosed));
}

Expr key_lead(const Expr& q, const Expr& k, const Expr& offset) {
  return k.size(2).range() - (q.size(2).range().unsqueeze({1}) + offset);
}

float score_scale(const Attributes& attributes, const Expr& q) {
  if (attributes.has("scale")) return attributes.get<float>("scale");
  if (!q.dim(-1).is_constant()) unsupported("an open head size and no scale");
  return static_cast<float>(1 / std::sqrt(static_cast<double>(q.fixed_size(-1))));
}

Expr attend(const Expr& q, const Expr& k, const Expr& v, const Expr& bias, float scale) {
  std::vector<ValueId> inputs = {k, v};
  if (bias.is_given()) inputs.push_back(bias);
  return q("ScaledAttention", std::move(inputs), {{"scale", scale}});
}

}  // namespace burnish::onnx
