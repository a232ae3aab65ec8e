// Lower precision within the pipeline: what the guard notices, and what the report then says.
#include <gmock/gmock.h>

#include <algorithm>

#include "ir/elements.h"
#include "ops/evaluate.h"
#include "optimize/precision_step.h"
#include "tune/rig.h"

namespace burnish {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::Random;

// The step alone and untimed, so that no race can undo it.
struct Job {
  Job(const Graph& graph, const Options& options, NumberFormats formats = {}) : progress(options) {
    const OpenedSource source = {.recipe = {graph}};
    PrecisionStep precision(source, options, progress);
    Budget none(0, nullptr);
    Guard guard(source.recipe, precision.options(), 1, none, progress);
    report.optimizations = {precision.run(guard, none, formats).value()};
    program = guard.release()->program();
    report.accuracy = guard.accuracy();
    precision.describe(*program, guard.test_set().timed.back(), report);
  }

  Progress progress;
  Report report;
  std::shared_ptr<const Program> program;
};

std::span<float> weights(Graph& graph, std::string_view name) {
  return std::ranges::find(graph.values, name, &Value::name)->constant.value().values<float>();
}

// Makes each column of a matrix add up to zero.
void cancel_offsets(std::span<float> w) {
  for (size_t i = 0; i < w.size() / 2; ++i) w[w.size() / 2 + i] = -w[i];
}

// Boxes are in pixels. Scores come from features that lie far from zero and vary little, so that
// bytes lose them.
Graph detector() {
  Graph graph = testing::typed_graph(R"(
    input x: float32[64,32]
    const w_boxes: float32[32,16]
    const w_scores: float32[32,16]
    const offset: float32[] = [500]
    const pixels: float32[] = [300]
    raw = MatMul(x, w_boxes)
    boxes = Mul(raw, pixels)
    features = Add(x, offset)
    logits = MatMul(features, w_scores)
    scores = Sigmoid(logits)
    y = Concat(boxes, scores) {axis=1}
    output y)");
  cancel_offsets(weights(graph, "w_scores"));
  return graph;
}

std::vector<Sample> samples_for(const Graph& graph, int count) {
  std::vector<Sample> samples(count);
  for (int i = 0; i < count; ++i) samples[i].tensors = Random(i).inputs(graph);
  return samples;
}

// Of the whole output, and of its scores.
std::pair<double, double> errors(const Job& job, const Graph& graph) {
  const std::vector<Tensor> inputs = Random(99).inputs(graph);
  const Tensor want = evaluate_graph(graph, inputs)[0];
  const Tensor got = evaluate_graph(job.program->graph(), inputs)[0];
  const auto scores = [](const Tensor& y) {
    return evaluate("Slice", {y, ints_tensor({16}), ints_tensor({32}), ints_tensor({1})});
  };
  return {relative_error(got, want), relative_error(scores(got), scores(want))};
}

TEST(PrecisionGuard, NoticesRuinedScoresBesideSoundBoxes) {
  const Graph graph = detector();
  Options options = {.level = Level::kInt8, .test_data = samples_for(graph, 2), .max_error = 100};
  const auto [whole, scores] = errors(Job(graph, options), graph);
  ASSERT_LT(whole, 0.03);
  ASSERT_GT(scores, 0.3);

  options.max_error.reset();
  const Job guarded(graph, options);
  EXPECT_LT(errors(guarded, graph).second, 0.1);
  EXPECT_THAT(guarded.report.accuracy.kept_at_higher_precision, ElementsAre("logits"));
  EXPECT_EQ(guarded.report.precision.int8_share, 0.5);
  EXPECT_THAT(guarded.report.to_text(), HasSubstr("logits: it costs too much accuracy"));
  EXPECT_THAT(guarded.progress.warnings(), ElementsAre());
}

TEST(PrecisionGuard, NoticesRuinedLogitsBesideTheirOffset) {
  Graph graph = testing::typed_graph(R"(
    input x: float32[16,32]
    const w: float32[32,64]
    const offset: float32[] = [500]
    const bias: float32[] = [-1000]
    features = Add(x, offset)
    scores = MatMul(features, w)
    y = Add(scores, bias)
    output y)");
  cancel_offsets(weights(graph, "w"));
  EXPECT_EQ(Job(graph, {.level = Level::kInt8, .max_error = 0.1}).report.precision.int8_share, 1);
  EXPECT_EQ(Job(graph, {.level = Level::kInt8}).report.precision.int8_share, 0);
}

TEST(PrecisionGuard, JudgesInTheTargetsFormat) {
  const Graph graph = detector();
  const Options options = {.level = Level::kFp16};
  const Job stored(graph, options);
  EXPECT_THAT(stored.report.accuracy.kept_at_higher_precision, ElementsAre());
  EXPECT_THAT(stored.report.to_text(), HasSubstr("float16 weights, widened at load"));
  EXPECT_THAT(stored.progress.warnings(), ElementsAre(HasSubstr("generated data")));

  const Job computed(graph, options, {.bf16_dot = true});
  EXPECT_THAT(computed.report.accuracy.kept_at_higher_precision, ElementsAre("logits"));
  EXPECT_THAT(computed.report.to_text(), HasSubstr("50.0% of the multiply-adds in bfloat16"));
  EXPECT_EQ(computed.report.accuracy.budget, 2e-2);
}

TEST(PrecisionGuard, LeavesTheModelLosslessIfNothingFits) {
  const Graph graph = detector();
  const Job job(graph, {.level = Level::kInt8, .max_error = 1e-6});
  EXPECT_EQ(job.report.optimizations[0].status, StepStatus::kReverted);
  EXPECT_EQ(to_text(job.program->graph()), to_text(graph));
  EXPECT_THAT(job.progress.warnings(), ElementsAre(HasSubstr("left lossless")));
}

TEST(PrecisionGuard, ShowsTheMetricNoProbes) {
  const Graph graph = testing::typed_graph(R"(
    input x: float32[64,32]
    const w: float32[32,16]
    scores = MatMul(x, w)
    y = ArgMax(scores) {axis=1}
    output y)");
  const auto count_outputs = [](const Model& model) { return model.outputs().size(); };
  const Job job(graph, {.level = Level::kInt8, .metric = count_outputs});
  EXPECT_EQ(job.report.accuracy.metric.value().result, 1);
  EXPECT_EQ(job.report.precision.int8_share, 1);
}

TEST(CalibrationData, IsHeldOutOfCalibrationOnceItCanSpareTests) {
  const Graph graph = detector();
  for (const auto& [given, shown] : {std::pair(39, 39), std::pair(40, 32)}) {
    Progress progress({});
    CalibrationData data(stream_samples(samples_for(graph, given)), graph);
    EXPECT_EQ(data.lend_for_tests().size(), 8);
    EXPECT_EQ(data.show(
                  graph, [](auto /*sample*/) {}, progress),
              shown);
  }
}

}  // namespace
}  // namespace burnish
