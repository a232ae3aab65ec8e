#include "formats/onnx/attention.h"

#include <cmath>
#include <limits>

#include "base/error.h"

namespace burnish::onnx {
namespace {

constexpr double kClosed = -std::numeric_limits<double>::infinity();
constexpr int64_t kMaxHeads = 1 << 16;

Attributes swap_heads_and_positions() { return {{"perm", Ints{0, 2, 1, 3}}}; }

// From [batch, position, head * feature] to [batch, head, position, feature].
ValueId split_heads(Emitter& emit, ValueId x, int64_t heads) {
  if (heads < 1) fail("the number of heads must be positive");
  const ValueId split = emit("Reshape", {x, emit.ints("shape", {0, 0, heads, -1})});
  return emit("Transpose", {split}, swap_heads_and_positions());
}

Dims shape_of(Emitter& emit, ValueId x) {
  const Type type = emit.type(x);
  if (!type.shape) unsupported("inputs of unknown rank");
  if (type.rank() != 4) fail("the query, key and value must all have 3 or all have 4 dimensions");
  return *type.shape;
}

// Repeats each head of a key or value for the query heads that share it.
ValueId repeat_heads(Emitter& emit, ValueId x, const Dim& query_heads) {
  const Dim heads = shape_of(emit, x)[1];
  if (heads == query_heads) return x;
  if (!heads.is_constant() || !query_heads.is_constant() || query_heads.value() > kMaxHeads) {
    unsupported("an open number of heads");
  }
  if (heads == 0 || query_heads.value() % heads.value() != 0) {
    fail("{} query heads cannot share {} key heads", query_heads, heads);
  }
  Ints sources(query_heads.value());
  for (int64_t head = 0; head < query_heads.value(); ++head) {
    sources[head] = head * heads.value() / query_heads.value();
  }
  return emit("Gather", {x, emit.ints("heads", sources)}, {{"axis", int64_t{1}}});
}

// As a list of one.
ValueId length_of(Emitter& emit, ValueId x) {
  return emit("Shape", {x}, {{"start", int64_t{2}}, {"end", int64_t{3}}});
}

// Whether each query may look at each key.
ValueId causal_mask(Emitter& emit, ValueId q, ValueId k) {
  const auto positions = [&](ValueId x) {
    return emit("Range",
                {emit.scalar("start", DType::kInt64, 0), emit("Squeeze", {length_of(emit, x)}),
                 emit.scalar("step", DType::kInt64, 1)});
  };
  const ValueId rows = emit("Unsqueeze", {positions(q), emit.ints("axes", {1})});
  return emit("GreaterOrEqual", {rows, positions(k)});
}

// Closes the keys past the end of a short mask.
ValueId pad_to_keys(Emitter& emit, ValueId bias, ValueId k) {
  const Type type = emit.type(bias);
  if (type.rank() > 0 && type.shape->back() == shape_of(emit, k)[2]) return bias;
  const ValueId width = emit("Shape", {bias}, {{"start", int64_t{-1}}});
  const ValueId missing = emit("Sub", {length_of(emit, k), width});
  const ValueId pads = emit("Concat", {emit.ints("pads", {0}), missing}, {{"axis", int64_t{0}}});
  return emit("Pad",
              {bias, pads, emit.scalar("closed", type.dtype, kClosed), emit.ints("axes", {-1})});
}

// What is added to the scores, or kNoValue.
ValueId score_bias(const PendingNode& node, Emitter& emit, ValueId q, ValueId k) {
  const DType dtype = emit.type(q).dtype;
  const auto close_unless = [&](ValueId allowed, ValueId bias) {
    if (bias == kNoValue) bias = emit.scalar("open", dtype, 0);
    return emit("Where", {allowed, bias, emit.scalar("closed", dtype, kClosed)});
  };
  ValueId bias = node.input(3);
  if (bias != kNoValue) {
    const DType given = emit.type(bias).dtype;
    if (given == DType::kBool) {
      bias = close_unless(bias, kNoValue);
    } else if (given != dtype) {
      bias = emit("Cast", {bias}, {{"to", static_cast<int64_t>(dtype)}});
    }
    if (node.opset >= 24) bias = pad_to_keys(emit, bias, k);
  }
  const bool causal = node.attributes.get<int64_t>("is_causal", 0) != 0;
  return causal ? close_unless(causal_mask(emit, q, k), bias) : bias;
}

float scale_of(const PendingNode& node, const Dim& features) {
  if (node.attributes.has("scale")) return node.attributes.get<float>("scale");
  if (!features.is_constant()) unsupported("an open head size and no scale");
  return static_cast<float>(1 / std::sqrt(static_cast<double>(features.value())));
}

// Makes `node` the next step, and emits the step that it was so far.
void then(PendingNode& node, Emitter& emit, std::string op, std::vector<ValueId> other_inputs,
          Attributes attributes = {}) {
  other_inputs.insert(other_inputs.begin(), emit(node.op, node.inputs, node.attributes));
  node.become(std::move(op), std::move(other_inputs), std::move(attributes));
}

// A query that may look at no key gives zeros, where a softmax would give NaN.
void zero_closed_rows(PendingNode& node, Emitter& emit) {
  const ValueId bias = node.inputs[3];
  const DType dtype = emit.type(bias).dtype;
  const ValueId best = emit("ReduceMax", {bias, emit.ints("axes", {-1})});
  const ValueId closed = emit("Equal", {best, emit.scalar("closed", dtype, kClosed)});
  const ValueId zero = emit.scalar("zero", dtype, 0);
  node.inputs[3] = emit("Where", {closed, zero, bias});
  then(node, emit, "Mul", {emit("Where", {closed, zero, emit.scalar("one", dtype, 1)})});
}

}  // namespace

void screen_attention(PendingNode& node) {
  node.keep_first_output("the cache or score outputs");
  if (node.attributes.get<float>("softcap", 0) != 0) unsupported("softcap");
  for (const char* side : {"left_window_size", "right_window_size"}) {
    if (node.attributes.get<int64_t>(side, -1) != -1) unsupported("a sliding window");
  }
}

void upgrade_attention(PendingNode& node, Emitter& emit) {
  if (node.has_input(4) || node.has_input(5) || node.has_input(6)) unsupported("a key-value cache");
  ValueId q = node.input(0);
  ValueId k = node.input(1);
  ValueId v = node.input(2);
  if (emit.type(v).dtype != emit.type(q).dtype) {
    unsupported("a value of another type than the query");
  }
  const bool merged_heads = emit.type(q).rank() == 3;
  if (merged_heads) {
    q = split_heads(emit, q, node.attributes.get<int64_t>("q_num_heads"));
    k = split_heads(emit, k, node.attributes.get<int64_t>("kv_num_heads"));
    v = split_heads(emit, v, node.attributes.get<int64_t>("kv_num_heads"));
  }
  const Dims query = shape_of(emit, q);
  std::vector<ValueId> inputs = {q, repeat_heads(emit, k, query[1]),
                                 repeat_heads(emit, v, query[1])};
  if (const ValueId bias = score_bias(node, emit, q, k); bias != kNoValue) inputs.push_back(bias);

  const bool masked = node.has_input(3);
  node.become("ScaledAttention", std::move(inputs), {{"scale", scale_of(node, query[3])}});
  if (masked) zero_closed_rows(node, emit);
  if (merged_heads) {
    then(node, emit, "Transpose", {}, swap_heads_and_positions());
    then(node, emit, "Reshape", {emit.ints("shape", {0, 0, -1})});
  }
}

}  // namespace burnish::onnx
