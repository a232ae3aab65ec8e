#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>

#include "burnish/model.h"
#include "runtime/model_access.h"
#include "runtime/offline_model.h"
#include "support/errors.h"
#include "support/folder.h"
#include "support/graphs.h"
#include "support/tensors.h"

namespace burnish {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// A layer for each way of packing. The last one's weights do not fit bytes, once less their zero.
constexpr std::string_view kEveryPacking = R"(
    input x: float32[1,24,12,12]
    const filters: float32[40,24,3,3]
    const mix: float32[16,40,1,1]
    const dense: float32[12,20]
    const step: float32[] = [0.05]
    const zero: uint8[] = [128]
    const far: int8[] = [-128]
    const bytes: int8[20,24]
    a = Conv(x, filters) {pads=[1,1,1,1]}
    b = Conv(a, mix)
    c = MatMul(b, dense)
    q = QuantizeLinear(c, step, zero)
    d = DequantizeLinear(q, step, zero)
    near_weights = DequantizeLinear(bytes, step)
    far_weights = DequantizeLinear(bytes, step, far)
    y = MatMul(d, near_weights)
    z = MatMul(d, far_weights)
    output c
    output y
    output z)";

class KeptWeightsTest : public ::testing::Test {
 protected:
  KeptWeightsTest() {
    testing::Random random(7);
    Graph graph = testing::typed_graph(kEveryPacking);
    for (Value& value : graph.values) {
      if (value.name == "bytes") value.constant = random.integers(DType::kInt8, {20, 24}, -30, 30);
    }
    input = random.floats({1, 24, 12, 12});
    const Model model = ModelAccess::make(std::make_shared<const Program>(graph, Schedule(), 2));
    model.save(plain);
    model.save(packed, {.keep_packed = true});
  }

  std::vector<float> answers(const Model& model) const {
    Context context(model);
    std::vector<float> all;
    for (const Tensor& output : context.run({input})) {
      std::ranges::copy(output.values<float>(), std::back_inserter(all));
    }
    return all;
  }

  template <class Change>
  void rewrite(const Change& change) const {
    OfflineModel stored = read_offline_model(packed);
    change(stored.kept);
    write_offline_model(packed, stored.graph, stored.schedule, {}, stored.kept);
  }

  static void blank(KeptWeights& kept) {
    for (std::vector<Tensor>& node : kept.by_node) {
      for (Tensor& tensor : node) tensor = Tensor(tensor.dtype(), tensor.shape());
    }
  }

  testing::TemporaryFolder folder;
  std::string plain = folder.path("plain.burnish");
  std::string packed = folder.path("packed.burnish");
  Tensor input;
};

TEST_F(KeptWeightsTest, GiveTheVerySameAnswers) {
  const Model model = Model::load(packed);
  EXPECT_THAT(model.warnings(), IsEmpty());
  EXPECT_EQ(answers(model), answers(Model::load(plain)));
}

TEST_F(KeptWeightsTest, AreWhatTheKernelsRead) {
  rewrite(blank);
  EXPECT_THAT(answers(Model::load(packed)), ::testing::Each(0.0F));
}

TEST_F(KeptWeightsTest, AreIgnoredIfPackedForSomethingElse) {
  rewrite([](KeptWeights& kept) {
    blank(kept);
    ++kept.tag;
  });
  const Model model = Model::load(packed);
  EXPECT_THAT(model.warnings(), ElementsAre(HasSubstr("--keep-packed")));
  EXPECT_EQ(answers(model), answers(Model::load(plain)));
}

TEST_F(KeptWeightsTest, DoNotSuitAnotherInstructionSet) {
  if (active_isa() == Isa::kBaseline) GTEST_SKIP() << "this CPU has only one";
  const OfflineModel stored = read_offline_model(packed);
  EXPECT_FALSE(Program(stored.graph, {}, 2, Isa::kBaseline, {}, stored.kept).uses_kept_weights());
  EXPECT_TRUE(Program(stored.graph, {}, 1, active_isa(), {}, stored.kept).uses_kept_weights());
}

TEST_F(KeptWeightsTest, OfTheWrongSizeAreRefused) {
  rewrite([](KeptWeights& kept) {
    for (std::vector<Tensor>& node : kept.by_node) {
      for (Tensor& tensor : node) tensor = Tensor(tensor.dtype(), {1});
    }
  });
  EXPECT_THAT(testing::error_of([&] { Model::load(packed); }), HasSubstr("are damaged"));
}

TEST_F(KeptWeightsTest, AreLeftOutUnlessAskedFor) {
  Model::load(packed).save(packed);
  EXPECT_EQ(std::filesystem::file_size(packed), std::filesystem::file_size(plain));
}

}  // namespace
}  // namespace burnish
