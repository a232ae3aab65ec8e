// The back end with ONNX Runtime's CPU provider in the card's place, against the reference.
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <thread>

#include "gpu/gpu.h"
#include "gpu/provider_form.h"
#include "gpu/provider_options.h"
#include "ops/evaluate.h"
#include "optimize/pipeline.h"
#include "runtime/model_access.h"
#include "runtime/offline_model.h"
#include "support/errors.h"
#include "support/folder.h"
#include "support/graphs.h"
#include "support/tensors.h"
#include "tune/bank.h"

namespace burnish::gpu {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Key;
using ::testing::Not;
using ::testing::Pair;
using testing::typed_graph;

constexpr std::string_view kNet = R"(
    input "x:0": float32[batch,3,6,6]
    input gain: float32[]
    const w: float32[4,3,3,3]
    c = Conv("x:0", w)
    s = Silu(c)
    y = Mul(s, gain)
    output y
    output "x again" = "x:0")";

ShapeRange batches(int64_t smallest, int64_t usual, int64_t largest) {
  return {{{smallest, 3, 6, 6}, {}}, {{usual, 3, 6, 6}, {}}, {{largest, 3, 6, 6}, {}}};
}

Schedule schedule_of(const Settings& settings, std::string machine = "gpu-stand-in-a-sm80") {
  Schedule schedule = {.machine = std::move(machine), .threads = 1};
  record(settings, schedule);
  return schedule;
}

TEST(GpuSettings, ComeBackFromASchedule) {
  const Settings all = {true, true, true, true, true, true, true, true, batches(1, 2, 8)};
  for (const Settings& settings : {Settings(), Settings{.channels_last = true}, all}) {
    EXPECT_EQ(read_settings(schedule_of(settings), typed_graph(kNet)), settings);
  }
}

TEST(GpuSettings, ThatAreForgedAreRefused) {
  const struct {
    const char* key;
    const char* text;
    const char* error;
  } cases[] = {{"settings", "tensorrt trt_extra_plugin_lib_paths", "unsupported: the model uses"},
               {"usual", "2x3x6x6;", "one shape for each input"},
               {"usual", "9x3x6x6;;", "do not suit input 'x:0'"},
               {"largest", "8x4x6x6;;", "do not suit input 'x:0'"},
               {"smallest", "1x3x6;;", "do not suit input 'x:0'"},
               {"smallest", "-1x3x6x6;;", "not a number"},
               {"largest", "99999999999x3x6x6;;", "not a number"},
               {"largest", "8x3x6x6,other:1;;", "not a number"}};
  for (const auto& forgery : cases) {
    Schedule schedule = schedule_of({.tensorrt = true, .range = batches(1, 2, 8)});
    schedule.decisions[forgery.key] = forgery.text;
    EXPECT_THAT(error_of([&] { read_settings(schedule, typed_graph(kNet)); }),
                HasSubstr(forgery.error));
  }
  EXPECT_THAT(error_of([&] { read_settings({}, typed_graph(kNet)); }), HasSubstr("is missing"));
}

TEST(ProviderOptions, LeaveTf32OffUnlessAsked) {
  EXPECT_THAT(cuda_options({}), Contains(Pair("use_tf32", "0")));
  EXPECT_THAT(cuda_options({.tf32 = true}), Contains(Pair("use_tf32", "1")));
}

TEST(ProviderOptions, GiveTheCaptureToOneProvider) {
  const Settings both = {.tensorrt = true, .cuda_graph = true, .range = batches(2, 2, 2)};
  EXPECT_THAT(cuda_options({.cuda_graph = true}), Contains(Pair("enable_cuda_graph", "1")));
  EXPECT_THAT(cuda_options(both), Contains(Pair("enable_cuda_graph", "0")));
  EXPECT_THAT(tensorrt_options(both, ""), Contains(Pair("trt_cuda_graph_enable", "1")));
}

TEST(ProviderOptions, HaveAProfileForEachInputThatStaysOpen) {
  const Settings open = {.tensorrt = true, .range = batches(1, 2, 8)};
  EXPECT_THAT(tensorrt_options(open, "folder"),
              IsSupersetOf({Pair("trt_profile_min_shapes", "input0:1x3x6x6"),
                            Pair("trt_profile_opt_shapes", "input0:2x3x6x6"),
                            Pair("trt_profile_max_shapes", "input0:8x3x6x6"),
                            Pair("trt_engine_cache_path", "folder")}));
  EXPECT_THAT(tensorrt_options({.tensorrt = true, .for_largest = true, .range = open.range}, ""),
              Contains(Pair("trt_profile_opt_shapes", "input0:8x3x6x6")));

  const Settings fixed = {.tensorrt = true, .range = batches(2, 2, 2)};
  const Graph form = provider_form(typed_graph(kNet), fixed);
  EXPECT_EQ(form[form.inputs[0]].type.static_shape(), Shape({2, 3, 6, 6}));
  EXPECT_THAT(tensorrt_options(fixed, ""), Not(Contains(Key("trt_profile_min_shapes"))));
}

TEST(ProviderForm, CanBeReplayedOnlyIfNoRunDiffers) {
  EXPECT_TRUE(replayable_outputs(typed_graph(kNet), batches(2, 2, 2)));
  EXPECT_FALSE(replayable_outputs(typed_graph(kNet), batches(1, 2, 2)));
  for (const std::string op : {"NonZero", "RandomNormalLike"}) {
    const Graph graph = typed_graph("input x: float32[4]\ny = " + op + "(x)\noutput y");
    EXPECT_FALSE(replayable_outputs(graph, {{{4}}, {{4}}, {{4}}})) << op;
  }
}

TEST(ProviderForm, TellsShapeArithmeticFromWork) {
  const Graph graph = typed_graph(R"(
      input x: int64[n,2]
      size = Shape(x)
      twice = Add(size, size)
      y = Mul(x, twice)
      output y)");
  EXPECT_THAT(shape_arithmetic(provider_form(graph, {})), ElementsAre("Add", "Shape"));
}

class StandIn : public ::testing::Test {
 protected:
  void SetUp() override {
    setenv(kStandInVariable, "a", 1);
    setenv("XDG_CACHE_HOME", folder.path("cache").c_str(), 1);
    setenv("NVIDIA_TF32_OVERRIDE", "0", 1);
    const std::string error = error_of(find_target);
    if (error.starts_with("unsupported")) GTEST_SKIP() << error;
  }

  Model load(const Settings& settings) {
    write_offline_model(folder.path("m"), graph, schedule_of(settings));
    return Model::load(folder.path("m"));
  }

  void expect_answers(Context& context, int64_t batch, uint64_t seed) const {
    const std::vector<Tensor> inputs = testing::Random(seed).inputs(graph, {{"batch", batch}});
    const std::vector<Tensor> want = evaluate_graph(graph, inputs);
    const std::span<const Tensor> got = context.run(inputs);
    ASSERT_EQ(got.size(), want.size());
    for (size_t i = 0; i < got.size(); ++i) {
      EXPECT_TRUE(testing::is_close(got[i], want[i]));
      EXPECT_TRUE(got[i].size() == 0 || got[i].data() != inputs[0].data());
    }
  }

  testing::TemporaryFolder folder;
  Graph graph = typed_graph(kNet);
  const Settings replayed = {.cuda_graph = true, .range = batches(2, 2, 2)};
  const Settings ranged = {.tensorrt = true, .range = batches(1, 2, 4)};
};

TEST_F(StandIn, AnswersWithinTheRangeAndOutsideIt) {
  for (const Settings& settings : {Settings(), replayed, ranged}) {
    SCOPED_TRACE(to_string(settings));
    Context context(load(settings));
    uint64_t seed = 0;
    for (const int64_t batch : {2, 2, 5, 1, 0, 2}) expect_answers(context, batch, ++seed);
  }
}

TEST_F(StandIn, OutputsOutliveLaterRunsAndTheModel) {
  for (const Settings& settings : {Settings(), replayed}) {
    const std::vector<Tensor> inputs = testing::Random(1).inputs(graph);
    Tensor kept;
    {
      Context context(load(settings));
      kept = context.run(inputs)[0];
      expect_answers(context, 2, 2);
    }
    EXPECT_TRUE(testing::is_close(kept, evaluate_graph(graph, inputs)[0]));
  }
}

TEST_F(StandIn, ThreadsShareOneCapture) {
  const Model model = load(replayed);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      Context context(model);
      for (int run = 0; run < 20; ++run) expect_answers(context, 2 + run % 2, 100 * thread + run);
    });
  }
}

TEST_F(StandIn, RefusesWhatItCannotRunAsRecorded) {
  EXPECT_THAT(error_of([&] { load({.cuda_graph = true, .range = batches(1, 2, 4)}); }),
              HasSubstr("one set of shapes"));
  unsetenv("NVIDIA_TF32_OVERRIDE");
  EXPECT_THAT(error_of([&] { load(ranged); }), HasSubstr("set NVIDIA_TF32_OVERRIDE=0"));
}

TEST_F(StandIn, AnotherCardGetsAWarningAndACacheOfItsOwn) {
  EXPECT_THAT(load(ranged).warnings(), Not(Contains(HasSubstr("another GPU"))));
  setenv(kStandInVariable, "B/..", 1);
  EXPECT_THAT(load(ranged).warnings(), Contains(HasSubstr("engines are built afresh")));
  for (const std::string type : {"gpu-stand-in-a-sm80", "gpu-stand-in-b-sm80"}) {
    EXPECT_FALSE(std::filesystem::is_empty(folder.path("cache/burnish/engines/" + type)));
  }
}

TEST_F(StandIn, ModelsThatDifferOnlyInTheirWeightsShareNoEngines) {
  const auto caches_after_loading = [&] {
    load(ranged);
    const std::string engines = folder.path("cache/burnish/engines/gpu-stand-in-a-sm80");
    return std::distance(std::filesystem::directory_iterator(engines), {});
  };
  EXPECT_EQ(caches_after_loading(), 1);
  EXPECT_EQ(caches_after_loading(), 1);
  graph[graph.nodes[0].inputs[1]].constant->values<float>()[0] += 1;
  EXPECT_EQ(caches_after_loading(), 2);
}

// On the stand-in only noise can win a race, so winners are written into the bank.
TEST_F(StandIn, ConvertTakesTheWinnersOfItsOwnLevelFromTheBank) {
  Options options = {.device = Device::kGpu, .threads = 1, .bank = folder.path("bank")};
  Progress progress(options);
  const auto converted = [&] {
    const Model model = run_conversion({.recipe = {graph}}, options, progress);
    return read_settings(ModelAccess::program(model)->schedule(), graph);
  };
  const auto declare = [&](const std::string& winner) {
    Bank bank(options.bank, find_target().card.type);
    std::vector<BankEntry> entries = bank.entries(Stage::kSubgraphs);
    ASSERT_EQ(entries.size(), 1);
    entries[0].choice = winner;
    bank.overwrite(entries);
    bank.erase_if(Stage::kOperators, [](const BankEntry&) { return true; });
  };
  run_pipeline({.recipe = {graph}}, options, {}, progress);

  declare("tensorrt channels_last");
  EXPECT_EQ(converted(),
            (Settings{.tensorrt = true, .channels_last = true, .range = batches(1, 1, 1)}));
  options.test_data = {{testing::Random(1).inputs(graph, {{"batch", 3}})}};
  EXPECT_EQ(converted().range, batches(3, 3, 3));
  unsetenv("NVIDIA_TF32_OVERRIDE");
  EXPECT_EQ(converted(), Settings());
  EXPECT_THAT(progress.warnings(), Contains(HasSubstr("TensorRT would use TF32")));
  declare("cuda from_the_future");
  EXPECT_EQ(converted(), Settings());
  declare("cuda channels_last");
  options.level = Level::kFp16;
  EXPECT_EQ(converted(), Settings());
}

TEST_F(StandIn, AnOfflineSourceKeepsItsSettingsButNoTf32AtLossless) {
  Options options = {.device = Device::kGpu, .bank = folder.path("bank")};
  const auto converted = [&](const Settings& source) {
    load(source);
    return read_settings(ModelAccess::program(convert(folder.path("m"), options))->schedule(),
                         graph);
  };
  EXPECT_EQ(converted(ranged), ranged);
  options.test_data = {{testing::Random(1).inputs(graph, {{"batch", 3}})}};
  EXPECT_EQ(converted(ranged), (Settings{.tensorrt = true, .range = batches(3, 3, 3)}));
  EXPECT_EQ(converted({.tf32 = true}), Settings());
}

TEST_F(StandIn, AForkedChildIsRefusedRatherThanLeftWaiting) {
  std::optional<Context> context(load(replayed));
  expect_answers(*context, 2, 1);
  const pid_t child = fork();
  if (child == 0) {
    const std::string error = error_of([&] { context->run(testing::Random(1).inputs(graph)); });
    context.reset();
    _exit(error.find("fork()") == std::string::npos);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace burnish::gpu
