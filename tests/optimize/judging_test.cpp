// What a job is judged on, and how: generated data, the user's samples, and the accuracy check.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/elements.h"
#include "ir/text.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "optimize/accuracy.h"
#include "optimize/generate.h"
#include "optimize/measure.h"
#include "optimize/words.h"
#include "support/graphs.h"

namespace burnish {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Lt;
using ::testing::ThrowsMessage;
using testing::typed_graph;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

GeneratedData generate(std::string_view text, int count = 2) {
  Progress progress({});
  Build build({typed_graph(text)}, 1, progress);
  return generate_data(build.session(), count);
}

TEST(Race, HeavyBuildsTakeTurnsInMemory) {
  const Recipe recipe = {
      typed_graph("input x: float32[1,1]\nconst w: float32[1,2] = [3,4]\n"
                  "y = MatMul(x, w)\noutput y")};
  const Tensors samples[] = {{scalar_tensor(DType::kFloat32, 2).reshaped({1, 1})}};
  std::vector<const Build*> builds;
  bool were_both_packed = false;
  Progress progress({.progress = [&](int, std::string_view) {
    were_both_packed |= builds.size() == 2 && !builds[0]->is_resting() && !builds[1]->is_resting();
  }});
  for (const bool is_heavy : {true, false}) {
    builds.clear();
    Build before(recipe, 1, progress, is_heavy ? 0 : kHeavyBytes);
    before.rest();
    Build after(recipe, 1, progress, is_heavy ? 0 : kHeavyBytes);
    builds = {&before, &after};
    EXPECT_GT(compare_speed(before, after, samples, {.max_rounds = 3}, progress).after_ms, 0);
    EXPECT_EQ(were_both_packed, !is_heavy);
    for (Build* build : {&before, &after}) {
      EXPECT_THAT(to_doubles(build->session().run(samples[0])[0]), ElementsAre(6, 8));
    }
  }
}

TEST(Generate, AssumesUsualSizesAndNamesThem) {
  const std::pair<std::string, Shape> cases[] = {
      {"float32[n,3,h,w]", {1, 3, 224, 224}},     {"float32[n,c,h,w]", {1, 3, 224, 224}},
      {"float32[n,h,w,3]", {1, 224, 224, 3}},     {"float32[n,t,80]", {1, 128, 80}},
      {"float32[sequence,batch,8]", {128, 1, 8}}, {"float32[n,1,d,h,w]", {1, 1, 32, 32, 32}}};
  for (const auto& [type, shape] : cases) {
    const GeneratedData data = generate("input x: " + type + "\ny = Relu(x)\noutput y");
    EXPECT_EQ(data.samples[0][0].shape(), shape) << type;
  }
  EXPECT_THAT(generate("input x: float32[n,t]\noutput x").warning, HasSubstr("n=1, t=128"));
  EXPECT_EQ(generate("input x: float32[2,3]\noutput x").warning, "");
}

TEST(Generate, VariesTheLastSampleIfTheModelAllows) {
  const std::string input = "input x: float32[n,t]\n";
  EXPECT_THAT(generate(input + "output x", 3).samples[2][0].shape(), ElementsAre(2, 33));
  const std::string rigid = input + "const s: int64[1] = [128]\ny = Reshape(x, s)\noutput y";
  EXPECT_THAT(generate(rigid, 3).samples[2][0].shape(), ElementsAre(1, 128));
}

TEST(Generate, FindsTheBatchOfAStateOnItsSecondAxis) {
  const GeneratedData data = generate(R"(
    input x: float32[a,t]
    input state: float32[2,b,4]
    const w: float32[128,4]
    h = MatMul(x, w)
    const first: int64[] = [0]
    last = Gather(state, first)
    y = Concat(h, last) {axis=1}
    output y)");
  EXPECT_THAT(data.samples[0][1].shape(), ElementsAre(2, 1, 4));
}

TEST(Generate, TakesChannelsFromTheFirstLayer) {
  const GeneratedData data = generate(R"(
    input x: float32[n,c,8,8]
    const w: float32[4,5,1,1]
    y = Conv(x, w) {group=2}
    output y)");
  EXPECT_THAT(data.samples[0][0].shape(), ElementsAre(1, 10, 8, 8));
}

TEST(Generate, FillsIntegersByTheirUse) {
  constexpr std::string_view kEncoder = R"(
    input a: int64[batch,length]
    input b: int64[batch,length]
    input c: int32[batch,length]
    const words: float32[50,4]
    const kinds: float32[2,4]
    const last: int64[1] = [2]
    wide = Cast(c) {to=7}
    w = Gather(words, a)
    k = Gather(kinds, wide)
    sum = Add(w, k)
    column = Unsqueeze(b, last)
    keep = Cast(column) {to=1}
    y = Mul(sum, keep)
    output y)";
  const std::vector<Tensors> samples = generate(kEncoder).samples;
  EXPECT_THAT(to_ints(samples[0][0]), AllOf(Each(AllOf(Ge(0), Lt(50))), Contains(Gt(40))));
  EXPECT_THAT(to_ints(samples[0][2]), AllOf(Each(AllOf(Ge(0), Lt(2))), Contains(1)));
  EXPECT_THAT(to_ints(samples[0][1]), Each(1));
  EXPECT_EQ(to_ints(samples[1][1]).front(), 1);
  EXPECT_EQ(to_ints(samples[1][1]).back(), 0);

  EXPECT_FALSE(identical(samples[0][0], samples[1][0]));
  EXPECT_TRUE(identical(samples[1][0], generate(kEncoder).samples[1][0]));
}

TEST(Generate, ShrinksLengthsToFitAPositionTable) {
  const GeneratedData data = generate(R"(
    input x: float32[batch,length,4]
    const positions: float32[40,4]
    const zero: int64[1] = [0]
    end = Shape(x) {start=1, end=2}
    used = Slice(positions, zero, end, zero)
    y = Add(x, used)
    output y)");
  EXPECT_THAT(data.samples[0][0].shape(), ElementsAre(1, 32, 4));
}

TEST(Generate, KeepsLogarithmsDefined) {
  const GeneratedData data = generate("input x: float32[64]\ny = Log(x)\noutput y");
  EXPECT_THAT(to_doubles(data.samples[0][0]), Each(Gt(0)));
}

TEST(Generate, AsksForDataWhenNoneWorks) {
  for (const char* text : {"input x: float32[...]\noutput x",
                           "input x: float32[n,t]\nconst s: int64[2] = [-1,37]\n"
                           "y = Reshape(x, s)\noutput y"}) {
    EXPECT_THAT([&] { generate(text); }, ThrowsMessage<Error>(HasSubstr("--test-data"))) << text;
  }
}

TEST(Samples, TimesASpreadOfTheDistinctShapes) {
  std::vector<Tensors> samples;
  for (const int64_t size : {5, 1, 3, 3, 2, 4, 1}) {
    samples.push_back({Tensor(DType::kFloat32, {size})});
  }
  std::vector<int64_t> sizes;
  for (const Tensors& sample : distinct_shapes(samples, 3)) sizes.push_back(sample[0].size());
  EXPECT_THAT(sizes, ElementsAre(1, 3, 5));
  EXPECT_EQ(distinct_shapes(samples, 8).size(), 5);
}

Tensor floats(const std::vector<float>& values) { return Tensor::of({std::ssize(values)}, values); }

// The first output's error, for a model that answers as if each sample had been its `seen` twin.
OutputError error_of(std::string_view text, const std::vector<Tensors>& samples,
                     const std::vector<Tensors>& seen) {
  Oracle oracle(typed_graph(text));
  std::vector<Tensors> results;
  for (size_t i = 0; i < samples.size(); ++i) {
    oracle.expect(samples[i], evaluate_graph(oracle.probed_graph(), samples[i]));
    results.push_back(evaluate_graph(oracle.probed_graph(), seen[i]));
  }
  return oracle.judge(results).front();
}

constexpr std::string_view kIdentity = "input x: float32[n]\noutput x";

TEST(Accuracy, IsTheRelativeDistance) {
  const struct {
    std::vector<float> want;
    std::vector<float> got;
    double error;
  } cases[] = {{{3, 4}, {3, 4.5}, 0.1},
               {{0, 0}, {0, 0}, 0},
               {{}, {}, 0},
               {{0, 0}, {0, 1}, kInfinity},
               {{3, 4}, {3, 4, 0}, kInfinity},
               {{3, 4}, {3, kNan}, kInfinity},
               {{3, kNan}, {3, 4}, kInfinity},
               {{3, kInfinity}, {3, -kInfinity}, kInfinity},
               {{2, kNan, kInfinity}, {3, kNan, kInfinity}, 0.5}};
  for (const auto& c : cases) {
    EXPECT_DOUBLE_EQ(error_of(kIdentity, {{floats(c.want)}}, {{floats(c.got)}}).error, c.error);
  }
}

TEST(Accuracy, PoolsTinyOutputsButNotLargeOnes) {
  const auto error_at = [](size_t size) {
    const auto filled = [&](float value) { return Tensors{floats(std::vector(size, value))}; };
    return error_of(kIdentity, {filled(1000), filled(1)}, {filled(1000), filled(2)}).error;
  };
  EXPECT_NEAR(error_at(1), 1e-3, 1e-6);
  EXPECT_DOUBLE_EQ(error_at(100), 1);
}

TEST(Accuracy, WantsIntegersExactly) {
  constexpr int64_t kLarge = int64_t{1} << 60;
  constexpr std::string_view kText = "input x: int64[1]\noutput x";
  const Tensors sample = {ints_tensor({kLarge})};
  EXPECT_EQ(error_of(kText, {sample}, {sample}).error, 0);
  EXPECT_EQ(error_of(kText, {sample}, {{ints_tensor({kLarge + 1})}}).error, kInfinity);
}

TEST(Accuracy, JudgesEachPartOfAConcatenation) {
  const Tensor boxes = Tensor::of<float>({1, 2}, {30000, 40000});
  const OutputError error = error_of(R"(
    input boxes: float32[1,n]
    input scores: float32[1,n]
    const flat: int64[1] = [-1]
    const two: float32[] = [2]
    both = Concat(boxes, scores) {axis=0}
    turned = Transpose(both) {perm=[1,0]}
    scaled = Mul(two, turned)
    y = Reshape(scaled, flat)
    output y)",
                                     {{boxes, Tensor::of<float>({1, 2}, {0.5, 0.25})}},
                                     {{boxes, Tensor::of<float>({1, 2}, {0, 0})}});
  EXPECT_DOUBLE_EQ(error.error, 1);
  EXPECT_EQ(error.where, "part 2 of 2");
}

constexpr std::string_view kClassifier = R"(
    input x: float32[2]
    best = ArgMax(x)
    y = Cast(best) {to=6}
    output y)";

TEST(Accuracy, JudgesAChoiceByItsScores) {
  const Tensors tie = {floats({1, 1.000001F})};
  EXPECT_THAT(error_of(kClassifier, {tie}, {{floats({1.000001F, 1})}}).error,
              AllOf(Gt(0), Lt(1e-5)));

  const OutputError same_choice = error_of(kClassifier, {{floats({0, 1})}}, {{floats({0, 2})}});
  EXPECT_DOUBLE_EQ(same_choice.error, 1);
  EXPECT_THAT(same_choice.where, HasSubstr("the input of ArgMax"));
}

TEST(Accuracy, LetsANearTieReorderATopK) {
  constexpr std::string_view kRanking = R"(
      input x: float32[3]
      const k: int64[1] = [2]
      best, y = TopK(x, k)
      output y)";
  const Tensors tie = {floats({1, 0, 1.000001F})};
  EXPECT_THAT(error_of(kRanking, {tie}, {{floats({1.000001F, 0, 1})}}).error,
              AllOf(Gt(0), Lt(1e-5)));
  EXPECT_GT(error_of(kRanking, {tie}, {{floats({1, 2, 1})}}).error, 1);
}

// Two boxes that overlap, and a second stage that works on the one that is kept.
constexpr std::string_view kDetector = R"(
    input scores: float32[1,1,2]
    input gain: float32[1]
    const boxes: float32[1,2,4] = [0,0,10,10,1,1,11,11]
    const most: int64[] = [2]
    const column: int64[] = [2]
    triples = NonMaxSuppression(boxes, scores, most)
    kept = Gather(triples, column) {axis=1}
    chosen = Gather(boxes, kept) {axis=1}
    y = Mul(chosen, gain)
    output y)";

TEST(Accuracy, JudgesWhatFollowsATippedChoiceOnThatChoice) {
  const auto sample = [](float first, float second, float gain) {
    return std::vector<Tensors>{{floats({first, second}).reshaped({1, 1, 2}), floats({gain})}};
  };
  const OutputError tipped = error_of(kDetector, sample(1, 1.001F, 1), sample(1.001F, 1, 1));
  EXPECT_NEAR(tipped.error, 1e-3, 1e-5);
  EXPECT_THAT(tipped.where, HasSubstr("input 1 of NonMaxSuppression"));
  EXPECT_NEAR(error_of(kDetector, sample(1, 1.001F, 1), sample(1.001F, 1, 1.05F)).error, 0.05,
              1e-6);
}

TEST(Accuracy, LetsAScoreCrossAThreshold) {
  const std::string filter = "input x: float32[2] const t: float32[] = [1] over = Greater(x, t) ";
  for (const char* rest : {"output over", "at = NonZero(over) y = Gather(x, at) output y"}) {
    EXPECT_THAT(error_of(filter + rest, {{floats({2, 1})}}, {{floats({2, 1.001F})}}).error,
                AllOf(Gt(0), Lt(1e-3)));
  }
  const Oracle activation(typed_graph(filter + "y = Where(over, x, t) output y"));
  EXPECT_EQ(activation.probed_graph().outputs.size(), 1);
}

TEST(Accuracy, TakesABranchThatHoldsAChoiceAsOne) {
  Graph graph = typed_graph("input go: bool[] input x: float32[2] output x");
  Node node = {"If", graph.inputs, {graph.outputs[0].value = graph.add_value("y")}};
  node.bodies.assign(2, parse_graph("input go: bool[] input x: float32[2] y = ArgMax(x) output y"));
  graph.nodes.push_back(node);
  const Tensor go = scalar_tensor(DType::kBool, 1);
  EXPECT_NEAR(
      error_of(to_text(graph), {{go, floats({1, 1.001F})}}, {{go, floats({1.001F, 1})}}).error,
      1e-3, 1e-5);
}

TEST(Accuracy, JudgesTheScoresOfManyClassesTogether) {
  std::string text = "input x: float32[20,1] input rare: float32[1] y = ArgMax(rare) output y ";
  for (int i = 0; i < 20; ++i) {
    text += cat("const i{0}: int64[] = [{0}] s{0} = Gather(x, i{0}) y{0} = ArgMax(s{0}) ", i);
  }
  const Tensor x = Tensor::of({20, 1}, std::vector(20, 1.0F));
  EXPECT_LT(error_of(text, {{x, floats({1e-6F})}}, {{x, floats({2e-6F})}}).error, 1e-6);
}

TEST(Accuracy, FindsThePartsOfDetectionsWhoseNumberDependsOnData) {
  const std::string inputs = R"(
    input boxes: float32[3,1]
    input scores: float32[3,1]
    input keep: bool[3]
    const first: int64[] = [0]
    at = NonZero(keep)
    rows = Gather(at, first) )";
  const auto column = [](float value) { return Tensor::of({3, 1}, std::vector(3, value)); };
  const Tensor keep = Tensor::of<bool>({3}, {true, false, true});
  for (const char* rest :
       {"all = Concat(boxes, scores) {axis=1} y = Gather(all, rows)",
        "b = Gather(boxes, rows) s = Gather(scores, rows) y = Concat(b, s) {axis=1}"}) {
    const OutputError error =
        error_of(inputs + rest + " output y", {{column(500), column(1), keep}},
                 {{column(500), column(0), keep}});
    EXPECT_DOUBLE_EQ(error.error, 1) << rest;
    EXPECT_EQ(error.where, "part 2 of 2");
  }
}

TEST(Accuracy, CatchesAFaultInAChoiceOrAfterIt) {
  Oracle oracle(typed_graph(kClassifier));
  const Tensors sample = {floats({0, 1})};
  const Tensors right = evaluate_graph(oracle.probed_graph(), sample);
  oracle.expect(sample, right);
  EXPECT_EQ(oracle.judge({&right, 1})[0].error, 0);

  for (const size_t zeroed : {size_t{0}, right.size() - 1}) {
    Tensors wrong = right;
    wrong[zeroed] = Tensor(right[zeroed].dtype(), right[zeroed].shape());
    EXPECT_EQ(oracle.judge({&wrong, 1})[0].error, zeroed == 0 ? kInfinity : 1) << zeroed;
  }
}

TEST(Words, ShowsOnlyVisibleCharacters) {
  EXPECT_EQ(visible("größe 输出 😀"), "größe 输出 😀");
  EXPECT_EQ(visible("a\x1b[2J\n\x7f"), R"(a\x1b[2J\x0a\x7f)");
  EXPECT_EQ(visible("\xc2\x9b \xff \xc0\xaf \xe8\xbe"), R"(\xc2\x9b \xff \xc0\xaf \xe8\xbe)");
  EXPECT_EQ(visible_lines("a\nb\r"), "a\nb\\x0d");
}

TEST(Words, KeepsThreeDigitsOfATime) {
  EXPECT_EQ(milliseconds(121.456), "121.46 ms");
  EXPECT_EQ(milliseconds(9.351), "9.35 ms");
  EXPECT_EQ(milliseconds(0.0012345), "0.00123 ms");
}

}  // namespace
}  // namespace burnish
