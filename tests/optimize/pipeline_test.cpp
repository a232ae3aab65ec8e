// The pipeline's promises, tried with passes that are faulty on purpose.
#include "optimize/pipeline.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <limits>
#include <stdexcept>
#include <thread>

#include "burnish/custom_operator.h"
#include "ir/elements.h"
#include "ir/text.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "optimize/lap.h"
#include "optimize/rewrites.h"
#include "optimize/rewriting.h"
#include "runtime/model_access.h"
#include "support/folder.h"
#include "support/graphs.h"
#include "support/tensors.h"

namespace burnish {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::typed_graph;

constexpr std::string_view kLayer = R"(
    input x: float32[16,64]
    const w: float32[64,64]
    product = MatMul(x, w)
    y = Relu(product)
    output y)";

// A search on that layer ends long before this budget does, so no stall costs a step its race.
constexpr double kAmple = 600;

Optimized optimize_with(const Graph& graph, const std::vector<Pass>& passes,
                        Options options = {.budget = 0}) {
  const testing::TemporaryFolder folder;
  options.bank = folder.path("bank");
  setenv("BURNISH_LOCK_DIR", folder.path("locks").c_str(), 1);
  Progress progress(options);
  return run_pipeline({.recipe = {graph}}, options, {.passes = passes}, progress);
}

// The passes alone, without the last race, which may undo any step on so small a model.
struct Untimed {
  Untimed(const Graph& source, const std::vector<Pass>& passes, const Options& options = {}) {
    Progress progress(options);
    Budget none(0, nullptr);
    const Recipe baseline = {source};
    Guard guard(baseline, options, 1, none, progress);
    const Rewriting rewriting(passes, {}, baseline.schedule, options);
    steps = rewriting.together(guard, /*laps=*/false, progress);
    accuracy = guard.accuracy();
    graph = guard.recipe().graph;
  }

  std::vector<StepReport> steps;
  Accuracy accuracy;
  Graph graph;
};

void expect_same_answers(const Model& model, const Graph& graph) {
  const std::vector<Tensor> inputs = testing::Random(1).inputs(graph);
  const std::vector<Tensor> expected = evaluate_graph(graph, inputs);
  Context context(model);
  const std::span<const Tensor> outputs = context.run(inputs);
  ASSERT_EQ(outputs.size(), expected.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    EXPECT_LT(relative_error(outputs[i], expected[i]), 1e-5);
  }
}

const Graph& graph_in(const Optimized& result) {
  return ModelAccess::program(result.model)->graph();
}

int change_nothing(Graph& /*graph*/) { return 0; }

int rename_a_value(Graph& graph) {
  graph[graph.nodes[0].outputs[0]].name = "renamed";
  return 1;
}

// Makes the first node's results larger by 3e-4.
int nudge_weights(Graph& graph) {
  const ValueId id = graph.nodes[0].inputs[1];
  Tensor weights = graph.constant(id)->clone();
  for (float& weight : weights.values<float>()) weight *= 1.0003F;
  graph[id].constant = weights;
  return 1;
}

int break_and_throw(Graph& graph) {
  graph.nodes.clear();
  throw std::logic_error("out of ideas");
}

int leave_a_hole(Graph& graph) {
  graph.nodes.erase(graph.nodes.begin());
  return 1;
}

TEST(Pipeline, RevertsAndNamesFaultySteps) {
  const Graph graph = typed_graph(kLayer);
  const std::vector<Pass> passes = {{"wrong", "", nudge_weights},
                                    {"throws", "", break_and_throw},
                                    {"malformed", "", leave_a_hole},
                                    {"idle", "", change_nothing},
                                    {"harmless", "", rename_a_value}};
  const Optimized result = optimize_with(graph, passes);
  const std::vector<StepReport>& steps = result.report.optimizations;
  for (const int faulty : {0, 1, 2}) EXPECT_EQ(steps[faulty].status, StepStatus::kReverted);
  EXPECT_THAT(steps[0].why, AllOf(HasSubstr("'y'"), HasSubstr("0.0003")));
  EXPECT_THAT(steps[1].why, HasSubstr("out of ideas"));
  EXPECT_EQ(steps[3].status, StepStatus::kIneffective);
  EXPECT_THAT(to_text(Untimed(graph, passes).graph), HasSubstr("renamed"));
  expect_same_answers(result.model, graph);

  for (const StepReport& step : steps) EXPECT_FALSE(step.timing) << step.name;
  EXPECT_EQ(steps.back().status, StepStatus::kSkipped);
  EXPECT_GT(result.report.overall.before_ms, 0);
}

TEST(Pipeline, MeasuresErrorFromTheBaselineSoItCannotCreep) {
  const Untimed result(typed_graph(kLayer),
                       {{"first", "", nudge_weights}, {"second", "", nudge_weights}},
                       {.max_error = 5e-4});
  EXPECT_EQ(result.steps[0].status, StepStatus::kEffective);
  EXPECT_EQ(result.steps[1].status, StepStatus::kReverted);
  EXPECT_NEAR(result.accuracy.outputs[0].error, 3e-4, 1e-5);
}

TEST(Pipeline, SeesThroughAnArgMaxAndLeavesNoProbes) {
  const Graph graph = typed_graph(R"(
    input x: float32[16,64]
    const w: float32[64,8]
    scores = MatMul(x, w)
    y = ArgMax(scores) {axis=1}
    output y)");
  const Optimized result = optimize_with(graph, {{"wrong", "", nudge_weights}});
  EXPECT_THAT(result.report.optimizations[0].why, HasSubstr("the input of ArgMax"));
  EXPECT_EQ(result.report.accuracy.outputs.size(), 1);
  expect_same_answers(result.model, graph);
}

// Multiplies the work a hundredfold, which no noise can hide.
int add_busywork(Graph& graph) {
  ValueId& last = graph.outputs[0].value;
  for (int i = 0; i < 2000; ++i) last = append_node(graph, "Neg", {last});
  return 1;
}

// Removes all busywork, but only from a graph that has a double dose.
int remove_double_busywork(Graph& graph) {
  if (graph.nodes.size() < 4000) return 0;
  graph.nodes.resize(2);
  graph.outputs[0].value = graph.nodes[1].outputs[0];
  graph.compact();
  return 1;
}

TEST(Pipeline, RevertsASlowStep) {
  const Optimized result = optimize_with(typed_graph(kLayer), {{"slow", "", add_busywork}},
                                         {.budget = kAmple, .threads = 1});
  EXPECT_EQ(result.report.optimizations[0].status, StepStatus::kReverted);
  EXPECT_EQ(result.report.optimizations[0].why, "made the model slower");
  EXPECT_EQ(graph_in(result).nodes.size(), 2);
}

TEST(Pipeline, KeepsASlowStepThatEnablesAnother) {
  Graph graph = typed_graph(kLayer);
  add_busywork(graph);
  const Optimized result =
      optimize_with(graph, {{"slow", "", add_busywork}, {"clean", "", remove_double_busywork}},
                    {.budget = kAmple, .threads = 1});
  EXPECT_NE(result.report.optimizations[0].status, StepStatus::kReverted);
  EXPECT_EQ(graph_in(result).nodes.size(), 2);
}

TEST(Pipeline, FallsBackOnTheBaselineIfUntimedStepsAreSlower) {
  const Optimized result = optimize_with(typed_graph(kLayer), {{"slow", "", add_busywork}});
  EXPECT_EQ(result.report.optimizations[0].status, StepStatus::kReverted);
  EXPECT_EQ(result.report.overall.speedup(), 1);
  EXPECT_EQ(graph_in(result).nodes.size(), 2);
}

// A layer, and then waits of 200 ms and of 40 ms, which are as long on any machine.
Graph slow_layer() {
  static const bool kRegistered = [] {
    const auto infer = [](const CustomNode&, std::span<const TensorInfo> inputs) {
      return std::vector{inputs[0]};
    };
    const auto run = [](const CustomNode& node, std::span<const Tensor> in, std::span<Tensor> out) {
      std::this_thread::sleep_for(std::chrono::milliseconds(node.get_int("ms")));
      convert(in[0], out[0]);
    };
    register_operator({"test.Wait", infer, run});
    return true;
  }();
  EXPECT_TRUE(kRegistered);
  Graph graph = typed_graph(kLayer);
  ValueId& last = graph.outputs[0].value;
  for (const int64_t ms : {200, 40}) last = append_node(graph, "test.Wait", {last}, {{"ms", ms}});
  return graph;
}

int drop_the_last_node(Graph& graph) {
  graph.outputs[0].value = graph.nodes.back().inputs[0];
  graph.nodes.pop_back();
  graph.compact();
  return 1;
}

Options one_sample(Level level, double budget) {
  return {.level = level,
          .test_data = {{testing::Random(1).inputs(typed_graph(kLayer))}},
          .budget = budget,
          .threads = 1};
}

TEST(Pipeline, TimesTheChangedKernelsOfAModelTooSlowToRace) {
  const Optimized result = optimize_with(slow_layer(),
                                         {{"hasten", "", drop_the_last_node},
                                          {"idle", "", change_nothing},
                                          {"harmless", "", rename_a_value}},
                                         one_sample(Level::kFp16, 2));
  const std::vector<StepReport>& steps = result.report.optimizations;
  const Timing kernels = steps[0].changed_kernels.value();
  const Timing whole = steps[0].timing.value();
  EXPECT_EQ(steps[0].status, StepStatus::kEffective);
  EXPECT_THAT(steps[0].why, HasSubstr("in one run"));
  EXPECT_GE(kernels.before_ms, 40);
  EXPECT_EQ(kernels.after_ms, 0);
  EXPECT_GE(whole.after_ms, 200);
  EXPECT_DOUBLE_EQ(whole.before_ms, whole.after_ms + kernels.before_ms);
  EXPECT_THAT(result.report.to_json(), HasSubstr("changed_kernels"));

  EXPECT_FALSE(steps[1].timing);
  EXPECT_EQ(steps[2].status, StepStatus::kIneffective);
  EXPECT_EQ(steps[2].timing.value().speedup(), 1);
  const auto precision = std::ranges::find(steps, "lower_precision", &StepReport::name);
  ASSERT_NE(precision, steps.end());
  EXPECT_TRUE(precision->changed_kernels);
}

TEST(Pipeline, RunsNoLapsOnABudgetShorterThanOne) {
  const Optimized result = optimize_with(slow_layer(), {{"hasten", "", drop_the_last_node}},
                                         one_sample(Level::kLossless, 0.1));
  EXPECT_EQ(result.report.optimizations[0].why, "1 change, not timed");
}

StepReport lapped(const Lap& before, const Lap& after) {
  StepReport step;
  compare_laps(before, after, step);
  return step;
}

TEST(Laps, ChargeAStepWithTheCallsThatDifferAlone) {
  const StepReport step = lapped({{"conv", {9, 900}}, {"copy", {4, 40}}, {"old", {2, 60}}},
                                 {{"conv", {9, 990}}, {"copy", {1, 11}}, {"new", {1, 20}}});
  EXPECT_EQ(step.changed_kernels.value().before_ms, 90);
  EXPECT_EQ(step.changed_kernels.value().after_ms, 20);
  EXPECT_EQ(step.timing.value().before_ms, 1000);
  EXPECT_EQ(step.timing.value().after_ms, 930);
  EXPECT_TRUE(step.timing.value().significant);
}

TEST(Laps, ClaimNoGainThatNoiseCouldExplain) {
  const auto gains = [](double shared_before, double shared_after, double own_after) {
    return lapped({{"conv", {1, shared_before}}, {"old", {1, 100}}},
                  {{"conv", {1, shared_after}}, {"new", {1, own_after}}})
        .timing.value()
        .significant;
  };
  EXPECT_TRUE(gains(100, 100, 50));
  EXPECT_FALSE(gains(100, 100, 80)) << "within the swing of a shared machine";
  EXPECT_FALSE(gains(100, 50, 50)) << "everything else got as much faster";
  EXPECT_FALSE(gains(1e5, 1e5, 50)) << "too little of the model";
}

TEST(Pipeline, StopsWhereverTheCallbackThrows) {
  // An Error is also what a failing step throws, and must not be mistaken for that.
  for (const std::string_view phase : {"baseline", "harmless", "tune_operators", "measure"}) {
    int calls = 0;
    const auto stop = [&](int /*percent*/, std::string_view now) {
      if (now == phase && ++calls == 2) throw Error("stop");
    };
    EXPECT_THROW(optimize_with(typed_graph(kLayer), {{"harmless", "", rename_a_value}},
                               {.budget = phase == "tune_operators" ? 1.0 : 0.0, .progress = stop}),
                 Error)
        << phase;
    EXPECT_EQ(calls, 2) << phase;
  }
}

TEST(Pipeline, ResultOwnsItsWeightsAndRecordsItsThreads) {
  constexpr std::string_view kText =
      "input x: float32[4,64]\nconst b: float32[64]\ny = Add(x, b)\noutput y";
  const Graph graph = typed_graph(kText);
  const Optimized result = optimize_with(graph, {}, {.budget = 0, .threads = 1});
  Tensor source_weights = *graph.constant(graph.nodes[0].inputs[1]);
  std::ranges::fill(source_weights.values<float>(), 7.0F);
  expect_same_answers(result.model, typed_graph(kText));
  EXPECT_EQ(ModelAccess::program(result.model)->schedule().threads, 1);
}

TEST(Report, EscapesNamesAndSurvivesInfiniteErrors) {
  Report report;
  const std::string name = "<b>\x1b[2J\xff";
  report.source.path = name;
  report.optimizations.push_back({"step", "", StepStatus::kReverted, name});
  report.accuracy.outputs.push_back({name, std::numeric_limits<double>::infinity()});
  report.diagnosis.warnings.push_back(name);

  EXPECT_THAT(report.to_json(),
              AllOf(HasSubstr(R"("<b>\u001b[2J\ufffd")"), HasSubstr(R"("error": null)")));
  EXPECT_THAT(report.to_text(), AllOf(HasSubstr(R"(<b>\x1b[2J\xff)"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(report.to_html(), AllOf(HasSubstr("&#60;b&#62;"), Not(HasSubstr("<b>"))));
}

TEST(Report, TellsNoGainFromNoVerdict) {
  const auto text = [](double after_ms, bool significant) {
    Report report;
    report.overall = {1, after_ms, significant};
    return report.to_text();
  };
  EXPECT_THAT(text(0.5, true), HasSubstr("runs 2.00x faster"));
  EXPECT_THAT(text(0.5, false), HasSubstr("too noisy to tell"));
  EXPECT_THAT(text(3, false), HasSubstr("too noisy to tell"));
  EXPECT_THAT(text(1.02, false), HasSubstr("gained nothing"));
}

TEST(Options, ReadsEverySpelling) {
  EXPECT_EQ(parse_level("NO_LOSS"), Level::kLossless);
  EXPECT_EQ(parse_level("O1"), Level::kFp16);
  EXPECT_EQ(parse_level("Int8"), Level::kInt8);
  EXPECT_EQ(parse_device("GPU"), Device::kGpu);
  EXPECT_THROW(parse_level("o3"), Error);
  EXPECT_EQ(parse_calibration("MinMax"), Calibration::kMinMax);
  EXPECT_THROW(parse_calibration("entropy"), Error);
}

TEST(Rewrites, ThatThrowAreLeftOutAndTheOthersKept) {
  const auto mark = [](const char* name, bool throws) {
    return Rewrite{name, "", [=](Recipe& recipe) {
                     recipe.schedule.disabled.emplace(name);
                     if (throws) throw Error("halfway through");
                     return 1;
                   }};
  };
  const Rewrite rewrites[] = {mark("a", false), mark("b", true), mark("c", false), mark("d", true)};
  Recipe recipe;
  apply_unchecked(rewrites, recipe);
  EXPECT_THAT(recipe.schedule.disabled, ::testing::ElementsAre("a", "c"));
}

}  // namespace
}  // namespace burnish
