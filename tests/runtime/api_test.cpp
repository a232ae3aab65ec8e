#include <gmock/gmock.h>

#include <cmath>
#include <future>
#include <limits>

#include "base/cpu.h"
#include "burnish/c_api.h"
#include "burnish/model.h"
#include "ir/elements.h"
#include "ops/evaluate.h"
#include "runtime/inputs.h"
#include "runtime/model_access.h"
#include "runtime/offline_model.h"
#include "support/allocations.h"
#include "support/errors.h"
#include "support/folder.h"
#include "support/graphs.h"
#include "support/tensors.h"

namespace burnish {
namespace {

using ::testing::AllOf;
using testing::error_of;
using ::testing::HasSubstr;
using testing::typed_graph;

class Api : public ::testing::Test {
 protected:
  Api() { write_offline_model(path, graph, {}); }

  void expect_answers(std::span<const Tensor> outputs, const std::vector<Tensor>& inputs) const {
    const std::vector<Tensor> expected = evaluate_graph(graph, inputs);
    ASSERT_EQ(outputs.size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_LT(relative_error(outputs[i], expected[i]), 1e-5) << graph.outputs[i].name;
    }
  }

  const Graph graph = typed_graph(R"(
      input x: float32[batch,40]
      input rows: int64[2]
      const w: float32[40,40]
      y = MatMul(x, w)
      picked = Gather(w, rows)
      output y
      output picked)");
  testing::TemporaryFolder folder;
  std::string path = folder.path("model.burnish");
  testing::Random random{1};
  Tensor x = random.floats({3, 40});
  Tensor rows = ints_tensor({5, 1});
};

TEST_F(Api, DescribesAndRunsAModel) {
  const Model model = Model::load(path);
  EXPECT_EQ(join(model.inputs(), " "), "x: float32[batch,40] rows: int64[2]");
  EXPECT_EQ(join(model.outputs(), " "), "y: float32[batch,40] picked: float32[2,40]");
  EXPECT_TRUE(model.warnings().empty());

  Context context(model);
  expect_answers(context.run({x, rows}), {x, rows});
  const TensorMap named = context.run({{"rows", converted(rows, DType::kInt32)}, {"x", x}});
  context.reset();
  context.run({random.floats({3, 40}), rows});
  expect_answers(std::vector{named.at("y"), named.at("picked")}, {x, rows});
}

TEST_F(Api, AllocatesNothingOnShapesThatItHasSeen) {
  Context context(Model::load(path));
  const std::vector<Tensor> inputs = {x, rows};
  const auto allocations_of_a_run = [&] {
    const int64_t before = testing::allocations;
    context.run(inputs);
    return testing::allocations - before;
  };
  EXPECT_GT(allocations_of_a_run(), 0);
  EXPECT_EQ(allocations_of_a_run(), 0);
}

TEST_F(Api, ListsTheRightInputsAndRecovers) {
  Context context(Model::load(path));
  const auto listed = HasSubstr("takes 'x' (float32[batch,40]), 'rows' (int64[2])");
  EXPECT_THAT(error_of([&] { context.run({x}); }), AllOf(HasSubstr("1 input was"), listed));
  const TensorMap misnamed = {{"X", x}, {"rows", rows}};
  EXPECT_THAT(error_of([&] { context.run(misnamed); }),
              AllOf(HasSubstr("no input 'X', input 'x' is missing"), listed));
  EXPECT_THAT(error_of([&] { context.run({random.floats({3, 4}), rows}); }), HasSubstr("'x'"));
  expect_answers(context.run({x, rows}), {x, rows});
}

TEST(Inputs, AreConvertedOnlyIfTheirValuesSurvive) {
  struct Case {
    Tensor given;
    DType wanted;
    bool accepted;
  };
  const Case cases[] = {
      {Tensor::of<double>({3}, {0.1, INFINITY, NAN}), DType::kFloat32, true},
      {Tensor::of<double>({2}, {0, 1e39}), DType::kFloat32, false},
      {Tensor::of<float>({1}, {70000}), DType::kFloat16, false},
      {Tensor::of<float>({2}, {-0.0F, 3}), DType::kInt64, true},
      {Tensor::of<float>({1}, {0.5}), DType::kInt64, false},
      {Tensor::of<float>({1}, {NAN}), DType::kInt64, false},
      {Tensor::of<float>({1}, {0x1p63}), DType::kInt64, false},
      {Tensor::of<int32_t>({1}, {-7}), DType::kInt64, true},
      {Tensor::of<int64_t>({1}, {int64_t{1} << 31}), DType::kInt32, false},
      {Tensor::of<int64_t>({1}, {std::numeric_limits<int64_t>::max()}), DType::kFloat64, false},
      {Tensor::of<int8_t>({1}, {-1}), DType::kUint8, false},
      {Tensor::of<uint8_t>({1}, {255}), DType::kFloat32, true},
      {Tensor::of<bool>({2}, {true, false}), DType::kInt64, true},
      {Tensor::of<int64_t>({1}, {2}), DType::kBool, false},
  };
  for (const Case& entry : cases) {
    SCOPED_TRACE(cat("{} for {}", to_doubles(entry.given), entry.wanted));
    Graph graph;
    graph.add_input("x", {entry.wanted});
    const auto conform = [&] { return conform_inputs(graph, {&entry.given, 1})[0]; };
    if (entry.accepted) {
      EXPECT_EQ(conform().dtype(), entry.wanted);
      EXPECT_LT(relative_error(converted(conform(), entry.given.dtype()), entry.given), 1e-7);
    } else {
      EXPECT_THAT(error_of(conform), HasSubstr(cat("pass {} data", entry.wanted)));
    }
  }
}

TEST_F(Api, ChoosesThreadsAndWarnsOfAnotherCpu) {
  EXPECT_EQ(Model::load(path).threads(), usable_cores());
  write_offline_model(path, graph,
                      {.machine = "an abacus", .threads = 1, .kernels = {{"kernel", {"tactic"}}}});
  EXPECT_EQ(Model::load(path).threads(), 1);
  EXPECT_EQ(Model::load(path, 1 << 20).threads(), usable_cores());
  EXPECT_THAT(error_of([&] { Model::load(path, -1); }), HasSubstr("threads is -1"));
  EXPECT_THAT(join(Model::load(path).warnings(), ""), HasSubstr("another CPU (an abacus"));
}

TEST_F(Api, SavesOverItselfButNotOverItsSource) {
  const Model model = Model::load(path);
  model.save(path);
  expect_answers(Context(model).run({x, rows}), {x, rows});
  expect_answers(Context(Model::load(path)).run({x, rows}), {x, rows});

  const std::string source = folder.write("source.onnx", "precious");
  const Model imported = ModelAccess::make(ModelAccess::program(model), {source});
  EXPECT_THAT(error_of([&] { imported.save(folder.path("./source.onnx")); }),
              HasSubstr("never replaced"));
  EXPECT_EQ(folder.read("source.onnx"), "precious");
}

TEST_F(Api, ServesSeveralThreadsAtOnce) {
  const Model model = Model::load(path);
  const auto serve = [&](int64_t batch) {
    Context context(model);
    const std::vector<Tensor> inputs = {testing::Random(batch).floats({batch, 40}), rows};
    for (int run = 0; run < 20; ++run) expect_answers(context.run(inputs), inputs);
  };
  std::vector<std::future<void>> callers;
  for (const int batch : {1, 7, 7, 64}) {
    callers.push_back(std::async(std::launch::async, serve, batch));
  }
}

burnish_tensor c_view(const Tensor& tensor) {
  return {static_cast<burnish_dtype>(tensor.dtype()), tensor.rank(), tensor.shape().data(),
          tensor.data()};
}

Tensor copy_of(const burnish_tensor& view) {
  const Shape shape(view.shape, view.shape + view.rank);
  return Tensor(static_cast<DType>(view.dtype), shape, view.data).clone();
}

class CApi : public Api {
 protected:
  void SetUp() override {
    ASSERT_EQ(burnish_model_load(path.c_str(), 1, &model), BURNISH_OK);
    ASSERT_EQ(burnish_context_create(model, &context), BURNISH_OK);
  }
  void TearDown() override {
    burnish_context_free(context);
    burnish_model_free(model);
  }

  burnish_status run(burnish_tensor first) {
    const burnish_tensor inputs[] = {first, c_view(rows)};
    return burnish_context_run(context, inputs, 2, outputs, 2);
  }

  burnish_model* model = nullptr;
  burnish_context* context = nullptr;
  burnish_tensor outputs[2] = {};
};

TEST_F(CApi, DescribesAModel) {
  EXPECT_STREQ(burnish_version(), BURNISH_VERSION);
  EXPECT_EQ(burnish_model_input_count(model), 2);
  EXPECT_EQ(burnish_model_output_count(model), 2);
  EXPECT_EQ(burnish_model_threads(model), 1);
  EXPECT_EQ(burnish_model_warning(model, 0), nullptr);

  burnish_tensor_info info;
  ASSERT_EQ(burnish_model_output(model, 0, &info), BURNISH_OK);
  EXPECT_EQ(cat("{} {}", info.name, std::span(info.shape, info.rank)), "y [-1,40]");
  ASSERT_EQ(burnish_model_input(model, 1, &info), BURNISH_OK);
  EXPECT_EQ(info.dtype, BURNISH_INT64);
  EXPECT_EQ(burnish_dtype_size(info.dtype), 8);
  EXPECT_EQ(burnish_dtype_size(8), 0);
}

TEST_F(CApi, TakesItsOwnOutputAsTheNextInput) {
  burnish_model_free(std::exchange(model, nullptr));
  ASSERT_EQ(run(c_view(x)), BURNISH_OK);
  for (int step = 0; step < 3; ++step) {
    expect_answers(std::vector{copy_of(outputs[0]), copy_of(outputs[1])}, {x, rows});
    x = copy_of(outputs[0]);
    ASSERT_EQ(run(outputs[0]), BURNISH_OK);
  }
  EXPECT_EQ(burnish_context_reset(context), BURNISH_OK);
}

TEST_F(CApi, TurnsMistakesIntoStatuses) {
  const auto message = [](burnish_status status) {
    return status == BURNISH_ERROR ? std::string(burnish_last_error()) : "another status";
  };
  burnish_model* other = model;
  EXPECT_THAT(message(burnish_model_load("absent", 0, &other)), HasSubstr("no such file"));
  EXPECT_EQ(other, nullptr);
  EXPECT_EQ(message(burnish_model_load(nullptr, 0, &other)), "`path` is NULL");
  EXPECT_EQ(message(burnish_context_reset(nullptr)), "`context` is NULL");
  burnish_tensor_info info;
  EXPECT_THAT(message(burnish_model_input(model, 2, &info)), HasSubstr("below 2"));
  EXPECT_THAT(message(burnish_context_run(context, nullptr, 0, outputs, 2)), HasSubstr("rows"));

  const int64_t* shape = x.shape().data();
  EXPECT_THAT(message(run({99, 2, shape, x.data()})), HasSubstr("input 'x': 99 is not"));
  EXPECT_THAT(message(run({BURNISH_FLOAT32, -1, shape, x.data()})), HasSubstr("rank is -1"));
  EXPECT_THAT(message(run({BURNISH_FLOAT32, 2, nullptr, x.data()})), HasSubstr("`shape`"));
  EXPECT_THAT(message(run({BURNISH_FLOAT32, 2, shape, nullptr})), HasSubstr("is null"));
  EXPECT_EQ(run(c_view(x)), BURNISH_OK);

  std::string newer = folder.read("model.burnish");
  newer[8] = 99;
  EXPECT_EQ(burnish_model_load(folder.write("newer", newer).c_str(), 0, &other),
            BURNISH_UNSUPPORTED);
}

}  // namespace
}  // namespace burnish
