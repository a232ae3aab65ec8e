// Attention whose memory is one matrix for each key head, updated token by token:
//
//   state = state * exp(decay)                   if the rule is gated
//   value = beta * (value - stateᵀ key)          if it is a delta rule
//   state += key valueᵀ
//   output = scale * stateᵀ query
#include <cmath>
#include <string>

#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

enum Input : uint8_t { kQuery, kKey, kValue, kState, kDecay, kBeta };

struct Heads {
  explicit Heads(const Attributes& attributes)
      : queries(attributes.get<int64_t>("q_num_heads")),
        keys(attributes.get<int64_t>("kv_num_heads")) {
    if (keys < 1 || queries < 1 || queries >= kBeyondAnySize || queries % keys != 0) {
      fail("{} query heads cannot share {} key heads", queries, keys);
    }
  }

  int64_t queries;
  int64_t keys;
};

void check_rule(const Inference& in) {
  const auto rule = in.attributes().get<std::string>("update_rule", "gated_delta");
  const bool gated = rule == "gated" || rule == "gated_delta";
  const bool delta = rule == "delta" || rule == "gated_delta";
  if (!gated && !delta && rule != "linear") fail("'{}' is not an update_rule", rule);
  if (gated != in.has(kDecay) || delta != in.has(kBeta)) {
    fail("the update_rule '{}' takes {} decay and {} beta", rule, gated ? "a" : "no",
         delta ? "a" : "no");
  }
}

// The last size of an input of the shape [batch, tokens, ?].
Dim width_of(const Inference& in, size_t index, Dims& leading) {
  expect_dtype(in, index, Accepts::kFloats);
  expect_rank(in, index, 3);
  if (!in[index].shape) return Dim::unknown();
  for (const int axis : {0, 1}) {
    leading[axis] = unify(leading[axis], (*in[index].shape)[axis], "the batches or lengths");
  }
  return in[index].shape->back();
}

Dim head_size(const Dim& width, int64_t heads) {
  Dim size = floor_div(width, heads);
  if (size == 0 || differ(size * heads, width)) fail("{} does not make {} heads", width, heads);
  return size;
}

void infer_linear_attention(const Inference& in) {
  check_rule(in);
  in.attributes().get<float>("scale", 0);
  const Heads heads(in.attributes());
  Dims leading = in[kQuery].rank() == 3 ? *in[kQuery].shape : unknown_dims(3);
  const Dim depth = unify(head_size(width_of(in, kQuery, leading), heads.queries),
                          head_size(width_of(in, kKey, leading), heads.keys), "the head sizes");
  const Dim features = head_size(width_of(in, kValue, leading), heads.keys);
  const auto expect_width = [&](size_t index, const Dim& other) {
    const Dim width = in.has(index) ? width_of(in, index, leading) : other;
    if (differ(width, heads.keys) && differ(width, other)) {
      fail("the last size of input {} is {}, expected {} or {}", index, width, heads.keys, other);
    }
  };
  expect_width(kDecay, depth * heads.keys);
  expect_width(kBeta, 1);

  const Dims state = {leading[0], heads.keys, depth, features};
  const DType dtype = expect_dtype(in, in.has(kState) ? kState : kQuery, Accepts::kFloats);
  expect_rank(in, kState, 4);
  for (size_t axis = 0; in.has(kState) && in[kState].shape && axis < state.size(); ++axis) {
    unify(state[axis], (*in[kState].shape)[axis], "the sizes of the state");
  }
  in.outputs[0] = {in[kQuery].dtype, Dims{leading[0], leading[1], features * heads.queries}};
  if (in.outputs.size() > 1) in.outputs[1] = {dtype, state};
}

// Each pointer is at one head's numbers for one token. Those of absent inputs are null.
struct Token {
  const double* key;
  const double* value;
  const double* decay;
  int64_t decays;
  const double* beta;
};

void update_state(double* state, const Token& token, int64_t depth, int64_t features) {
  for (int64_t d = 0; token.decay && d < depth; ++d) {
    const double kept = std::exp(token.decay[d % token.decays]);
    for (int64_t f = 0; f < features; ++f) state[d * features + f] *= kept;
  }
  std::vector<double> value(token.value, token.value + features);
  if (token.beta) {
    std::vector<double> recalled(features);
    multiply_add(token.key, state, recalled.data(), {1, depth, features});
    for (int64_t f = 0; f < features; ++f) value[f] = *token.beta * (value[f] - recalled[f]);
  }
  multiply_add(token.key, value.data(), state, {depth, 1, features});
}

void evaluate_linear_attention(const Evaluation& run) {
  const Heads heads(run.attributes());
  const Shape& shape = run[kKey].shape();
  const int64_t depth = shape[2] / heads.keys;
  const int64_t features = run[kValue].shape()[2] / heads.keys;
  const int64_t group = heads.queries / heads.keys;
  const int64_t decays = run.has(kDecay) ? run[kDecay].shape()[2] / heads.keys : 0;
  std::vector<double> x[kBeta + 1];
  for (size_t i = 0; i < kBeta; ++i) {
    if (run.has(i)) x[i] = to_doubles(run[i]);
  }
  if (run.has(kBeta)) x[kBeta] = load<double>(run[kBeta], {shape[0], shape[1], heads.keys});
  x[kState].resize(element_count(Shape{shape[0], heads.keys, depth, features}));

  std::vector<double> output(run.outputs[0].size());
  for (int64_t i = 0; i < run[kKey].size() / depth; ++i) {
    const int64_t batch = i / heads.keys / shape[1];
    double* state = &x[kState][(batch * heads.keys + i % heads.keys) * depth * features];
    const auto at = [&](Input input, int64_t size) {
      return run.has(input) ? &x[input][i * size] : nullptr;
    };
    update_state(state,
                 {at(kKey, depth), at(kValue, features), at(kDecay, decays), decays, at(kBeta, 1)},
                 depth, features);
    multiply_add(at(kQuery, group * depth), state, &output[i * group * features],
                 {group, depth, features});
  }
  const double given = run.attributes().get<float>("scale", 0);
  const double scale = given != 0 ? given : 1 / std::sqrt(static_cast<double>(depth));
  for (double& element : output) element *= scale;
  store(output, run.outputs[0]);
  if (run.outputs.size() > 1) store(x[kState], run.outputs[1]);
}

constexpr Op kLinearAttentionOps[] = {{"LinearAttention",
                                       {3, 6},
                                       {1, 2},
                                       OpKind::kOther,
                                       0,
                                       infer_linear_attention,
                                       evaluate_linear_attention}};

}  // namespace

std::span<const Op> linear_attention_ops() { return kLinearAttentionOps; }

}  // namespace burnish
