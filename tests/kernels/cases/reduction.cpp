#include <limits>

#include "cases/case.h"

namespace burnish::testing {
namespace {

// For results that pass through a long sum, or the difference of two rounded numbers.
constexpr double kCloseSum = 2e-6;

// Negative, so that a lane which wrongly holds zero spoils a maximum.
const Data kNegative = {.low = -40, .high = -1};

std::string reduce(std::string_view op, const Shape& shape, const Ints& axes, bool keep = true) {
  return cat("{}{}y = {}(x, axes) {{keepdims={}}}", input("x", shape), list("axes", axes), op,
             int{keep});
}

void add_reductions(Cases& cases, Random& random) {
  for (const int64_t size : tail_sizes()) {
    for (const char* op : {"ReduceMean", "ReduceMax", "ReduceMin"}) {
      cases.push_back({reduce(op, {3, size}, {-1}), kNegative});
      cases.push_back(
          {reduce(op, {2, random.between(1, 12), 9, size}, {1, 2}, size % 2), kNegative});
    }
  }
  for (const char* op : {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"}) {
    const Data extremes = {.specials = {kNaN, kInfinity, -kInfinity}};
    cases.push_back({reduce(op, {6, 75}, {1}), extremes});
    cases.push_back({reduce(op, {75, 6}, {0}), extremes});
    cases.push_back({reduce(op, {2, 3, 1, 4, 5}, {1, 3})});
    cases.push_back({cat("{}y = {}(x)", input("x", {3, 4, 5}), op)});
    cases.push_back({cat("{}y = {}(x) {{noop_with_empty_axes=1}}", input("x", {3, 4}), op)});
    cases.push_back({reduce(op, {70, 3, 4}, {0, 2})});
    cases.push_back({reduce(op, {2, 3, 1, 4, 5, 2, 3}, {1, 2, 4, 6}, false)});
  }
  cases.push_back({reduce("ReduceSum", {50001}, {0}), reals(0, 1), kCloseSum});
  cases.push_back({reduce("ReduceMean", {12544, 3}, {0}), reals(0, 1), kCloseSum});
}

std::string softmax(const Shape& shape, int axis) {
  return cat("{}y = Softmax(x) {{axis={}}}", input("x", shape), axis);
}

void add_softmaxes(Cases& cases, Random& random) {
  const Data logits = reals(-105, -95, {-kInfinity, std::numeric_limits<float>::lowest()});
  for (const int64_t size : tail_sizes()) {
    cases.push_back({softmax({3, size}, -1), logits, kCloseSum});
    cases.push_back({softmax({2, random.between(1, 9), size}, 1), logits, kCloseSum});
  }
  for (const int axis : {0, 1}) {
    cases.push_back({softmax({70, 70}, axis), reals(-200, 200, {kNaN, kInfinity}), kCloseSum});
  }
  cases.push_back({softmax({30522}, 0), reals(-4, 4), kCloseSum});
}

std::string layer_norm(const Shape& shape, const Shape& weights, std::string_view rest) {
  return cat("{}{}{}y = LayerNormalization{}", input("x", shape), input("scale", weights),
             input("bias", weights), rest);
}

void add_layer_norms(Cases& cases, Random& random) {
  for (const int64_t size : tail_sizes()) {
    // Whole numbers, since the error of two or three close reals would be the mean's alone.
    cases.push_back({layer_norm({random.between(1, 19), size}, {size},
                                size % 3 ? "(x, scale, bias)" : "(x, scale)"),
                     {},
                     kCloseSum});
  }
  cases.push_back(
      {layer_norm({2, 3, 50, 90}, {1, 50, 90}, "(x, scale, bias) {axis=2, epsilon=0.5}"),
       reals(-4, 4, {kNaN}), kCloseSum});
  // The mean is 1700 deviations: the mean square less the squared mean would keep no digit.
  cases.push_back({layer_norm({4, 384}, {384}, "(x, scale)"), reals(999, 1001), 3e-4});
  for (const Shape& weights : {Shape{1}, Shape{4, 1}, Shape{4, 4}}) {
    cases.push_back({.text = layer_norm({4, 4}, weights, "(x, scale)"), .declined = true});
  }
}

void add_top_ks(Cases& cases, Random& random) {
  for (int round = 0; round < 24; ++round) {
    const Shape shape = {random.between(1, 3), random.pick<int64_t>({1, 9, 700}), 1 + round % 2};
    const int64_t k = random.between(1, round % 3 ? std::min<int64_t>(shape[1], 5) : shape[1]);
    // Whole numbers, so that most are tied.
    cases.push_back({cat("{}{}y, at = TopK(x, k) {{axis=1, largest={}}}", input("x", shape),
                         list("k", {k}), random.between(0, 1)),
                     {.low = -30, .high = 30, .specials = {kNaN, kInfinity, -kInfinity, -0.0F}}});
  }
  for (const int64_t size : tail_sizes()) {
    const Data tied = {.low = -9, .high = 9, .specials = {kNaN, kInfinity, -kInfinity}};
    for (const Shape& shape : {Shape{9, size}, Shape{2, random.between(1, 20), size}}) {
      cases.push_back(
          {cat("{}y = Arg{}(x) {{axis=1}}", input("x", shape), size % 2 ? "Max" : "Min"), tied});
    }
  }
  // Large enough to be shared among threads.
  cases.push_back({input("x", {3, 150, 151}) + "y = ArgMax(x) {axis=1}"});
}

std::string random_pool(Random& random, bool average, int64_t channels) {
  Shape shape = {random.between(1, 2)};
  const int64_t rank = random.between(1, 3);
  const Ints kernel = random_shape(random, rank, 3);
  const Ints strides = random_shape(random, rank, 3);
  const Ints dilations = random_shape(random, rank, 2);
  Ints pads(2 * rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    const int64_t reach = (kernel[axis] - 1) * dilations[axis];
    shape.push_back(reach + random.between(1, 12 / rank / rank + 2));
    for (const int64_t side : {axis, rank + axis}) pads[side] = random.between(0, reach);
  }
  shape.push_back(channels);

  std::string rest =
      random.chance(0.75)
          ? cat("pads={}, ceil_mode={}", pads, random.between(0, 1))
          : cat("auto_pad=\"{}\"", random.pick<std::string>({"SAME_UPPER", "SAME_LOWER", "VALID"}));
  if (average) rest += cat(", count_include_pad={}", random.between(0, 1));
  return cat("{}y = cpu.{}Pool(x) {{kernel_shape={}, strides={}, dilations={}, {}}}",
             input("x", shape), average ? "Average" : "Max", kernel, strides, dilations, rest);
}

void add_pools(Cases& cases, Random& random) {
  for (const int64_t channels : tail_sizes()) {
    cases.push_back({random_pool(random, true, channels), kNegative});
    cases.push_back({random_pool(random, false, channels), reals(-9, -1, {kNaN, -kInfinity})});
  }
  // Both taps of the only window miss the input.
  cases.push_back({.text = input("x", {1, 1, 4}) +
                           "y = cpu.MaxPool(x) {kernel_shape=[2], dilations=[2], pads=[1,1]}",
                   .declined = true});
}

void add_timed_reductions(Cases& cases) {
  const auto add = [&](std::string name, std::string text) {
    cases.push_back({std::move(text), reals(0, 4), kCloseSum, std::move(name)});
  };
  add("bert_scores", softmax({12, 128, 128}, -1));
  add("vit_scores", softmax({12, 197, 197}, -1));
  add("pixels", layer_norm({3136, 96}, {96}, "(x, scale, bias)"));
  add("tokens", layer_norm({128, 384}, {384}, "(x, scale, bias)"));
  add("token_means", reduce("ReduceMean", {128, 384}, {-1}));
  add("squeeze_early", reduce("ReduceMean", {1, 112, 112, 32}, {1, 2}));
  add("squeeze_middle", reduce("ReduceMean", {1, 14, 14, 672}, {1, 2}));
  add("squeeze_late", reduce("ReduceMean", {1, 7, 7, 2048}, {1, 2}));
  add("resnet_stem", input("x", {1, 112, 112, 64}) +
                         "y = cpu.MaxPool(x) {kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]}");
}

}  // namespace

Cases reduction_cases(Random& random) {
  Cases cases;
  add_reductions(cases, random);
  add_softmaxes(cases, random);
  add_layer_norms(cases, random);
  add_pools(cases, random);
  add_top_ks(cases, random);
  add_timed_reductions(cases);
  return cases;
}

}  // namespace burnish::testing
