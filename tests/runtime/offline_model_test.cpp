#include "runtime/offline_model.h"

#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <functional>

#include "burnish/model.h"
#include "burnish/version.h"
#include "ir/elements.h"
#include "ir/text.h"
#include "ops/infer.h"
#include "runtime/offline_layout.h"
#include "support/errors.h"
#include "support/folder.h"
#include "support/tensors.h"

namespace burnish {
namespace {

using ::testing::AllOf;
using testing::error_of;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// Uses every field of the format.
Graph example_graph() {
  Graph graph = parse_graph(R"(
      input x: float32[batch,4]
      input anything: int64[...]
      const w: float32[4,3]
      const high: float32[] = [0.5]
      const nothing: bool[0]
      y = MatMul(x, w)
      z = Clip(y, _, high)
      output z
      output "the same" = anything
      output nothing)");
  const Dim nameless = Dim::unknown();
  graph.add_input("open", {DType::kUint8, Dims{nameless, Dim::unknown(), nameless}});
  graph.nodes[0].origins = {{"fc/MatMul", "Gemm", "head.fc", "model.py:12"}, {"fc/Add", "Add"}};
  graph.nodes[1].attributes = {{"int", int64_t{-1} << 40},
                               {"float", -0.0F},
                               {"text", std::string("a\0b", 3)},
                               {"ints", Ints{1, -2}},
                               {"floats", std::vector<float>{NAN, 2}},
                               {"tensor", ints_tensor({7, 8, 9})}};
  infer_types(graph);
  return graph;
}

Schedule example_schedule() {
  const KernelChoice choice = {"dense", 3, {{"panel", 32}}, {{{{2, 4}, {}}, {{"rows", 6}}}}};
  return {.disabled = {"fuse_epilogues"},
          .machine = "some machine",
          .threads = 2,
          .kernels = {{"some kernel", choice}}};
}

class OfflineFile : public ::testing::Test {
 protected:
  std::string bytes_of(const Graph& graph, const Schedule& schedule = example_schedule()) const {
    write_offline_model(path, graph, schedule);
    return folder.read("model.burnish");
  }

  std::string error_reading(std::string_view bytes) const {
    return error_of([&] { read_offline_model(folder.write("other.burnish", bytes)); });
  }

  testing::TemporaryFolder folder;
  std::string path = folder.path("model.burnish");
};

OfflineHeader header_of(std::string_view bytes) {
  OfflineHeader header;
  std::memcpy(&header, bytes.data(), sizeof(header));
  return header;
}

void set_header(std::string& bytes, const OfflineHeader& header) {
  std::memcpy(bytes.data(), &header, sizeof(header));
}

TEST_F(OfflineFile, KeepsMetadataThroughLoadingAndSaving) {
  const Metadata metadata = {{"", "no key"}, {"bytes", std::string("a\0\xff", 3)}};
  write_offline_model(path, example_graph(), {}, metadata);
  Model::load(path).save(path);
  EXPECT_EQ(Model::load(path).metadata(), metadata);
}

TEST_F(OfflineFile, KeepsTheGraph) {
  const Graph graph = example_graph();
  write_offline_model(path, graph, {});
  const OfflineModel stored = read_offline_model(path);

  EXPECT_EQ(stored.writer, BURNISH_VERSION);
  EXPECT_EQ(to_text(stored.graph), to_text(graph));
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    EXPECT_TRUE(stored.graph.nodes[i].attributes == graph.nodes[i].attributes);
    EXPECT_TRUE(stored.graph.nodes[i].origins == graph.nodes[i].origins);
  }
  const Dims& open = *stored.graph[stored.graph.inputs.back()].type.shape;
  EXPECT_TRUE(open[0] == open[2] && open[0] != open[1]);

  const std::string_view mapping = stored.file->bytes();
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (!graph.constant(id)) continue;
    const Tensor& constant = *stored.graph.constant(id);
    EXPECT_TRUE(identical(constant, *graph.constant(id)));
    const size_t offset = static_cast<const char*>(constant.data()) - mapping.data();
    EXPECT_TRUE(offset <= mapping.size() && offset % 64 == 0) << graph[id].name;
  }
}

TEST_F(OfflineFile, KeepsTheSchedule) {
  write_offline_model(path, example_graph(), example_schedule());
  const Schedule schedule = read_offline_model(path).schedule;
  EXPECT_THAT(schedule.disabled, ::testing::ElementsAre("fuse_epilogues"));
  EXPECT_EQ(schedule.machine, "some machine");
  EXPECT_EQ(schedule.threads, 2);
  const KernelChoice& choice = schedule.kernels.at("some kernel");
  EXPECT_EQ(choice.tactic, "dense");
  EXPECT_EQ(choice.version, 3);
  EXPECT_TRUE((choice.packing == Params{{"panel", 32}}));
  ASSERT_EQ(choice.shapes.size(), 1);
  EXPECT_TRUE((choice.shapes[0].inputs == std::vector<Shape>{{2, 4}, {}}));
  EXPECT_TRUE((choice.shapes[0].params == Params{{"rows", 6}}));
}

TEST_F(OfflineFile, StoresTiedWeightsOnce) {
  const Tensor weights(DType::kFloat32, {100, 100});
  Graph graph;
  graph.outputs = {{"a", graph.add_constant("a", weights)},
                   {"b", graph.add_constant("b", weights.reshaped({10000}))}};
  EXPECT_LT(bytes_of(graph).size(), 1.1 * weights.byte_size());
  EXPECT_EQ(to_text(read_offline_model(path).graph), to_text(graph));
}

TEST_F(OfflineFile, CanReplaceTheFileThatItCameFrom) {
  const std::string bytes = bytes_of(example_graph());
  const OfflineModel stored = read_offline_model(path);
  EXPECT_NE(bytes_of(stored.graph, {}), bytes);
  stored.file->release_pages();
  EXPECT_EQ(bytes_of(stored.graph, stored.schedule), bytes);
  EXPECT_THAT(folder.names(), ::testing::ElementsAre("model.burnish"));
}

TEST_F(OfflineFile, RefusesEveryTruncation) {
  const std::string bytes = bytes_of(example_graph());
  for (size_t size = 1; size < bytes.size(); ++size) {
    ASSERT_THAT(error_reading(bytes.substr(0, size)), HasSubstr("other.burnish: is truncated"));
  }
}

TEST_F(OfflineFile, NoFlippedBitChangesWhatIsRead) {
  const std::string bytes = bytes_of(example_graph());
  testing::Random random(1);
  for (size_t offset = 0; offset < bytes.size(); ++offset) {
    std::string flipped = bytes;
    flipped[offset] ^= 1 << random.between(0, 7);
    if (error_reading(flipped) != "no error") continue;
    // It was in the padding, then.
    const OfflineModel stored = read_offline_model(folder.path("other.burnish"));
    ASSERT_TRUE(bytes_of(stored.graph, stored.schedule) == bytes) << offset;
  }
}

TEST_F(OfflineFile, SurvivesDamageThatTheChecksumHides) {
  const Graph graph = example_graph();
  const std::string bytes = bytes_of(graph);
  testing::Random random(2);
  const std::vector<Tensor> inputs = {random.floats({2, 4}), ints_tensor({1}),
                                      Tensor(DType::kUint8, {1, 1, 1})};
  int refused = 0;
  constexpr int kTrials = 3000;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string forged = bytes;
    OfflineHeader header = header_of(forged);
    forged[sizeof(header) + random.between(0, header.description_size - 1)] =
        random.pick<int64_t>({0, 1, 4, 0x7f, 0xff, random.between(0, 255)});
    header.description_checksum = checksum(forged.substr(sizeof(header), header.description_size));
    set_header(forged, header);
    const auto run = [&] { Context(Model::load(folder.write("forged", forged))).run(inputs); };
    refused += error_of(run) != "no error";
  }
  // Both outcomes occur, so the checksum is not what refused them.
  EXPECT_GT(refused, kTrials / 10);
  EXPECT_LT(refused, kTrials * 9 / 10);
}

TEST_F(OfflineFile, SaysWhatOtherFilesAre) {
  EXPECT_THAT(error_reading(""), HasSubstr("is empty"));
  EXPECT_THAT(error_reading("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("lfs pull"));
  EXPECT_THAT(error_reading("\x08\x08\x12\x07pytorch"), HasSubstr("`burnish convert`"));

  std::string newer = bytes_of(example_graph());
  OfflineHeader header = header_of(newer);
  header.version = 77;
  set_header(newer, header);
  EXPECT_THAT(error_reading(newer), AllOf(StartsWith("unsupported"), HasSubstr("version 77")));
}

TEST_F(OfflineFile, RefusesGraphsThatCannotRun) {
  const std::pair<std::function<void(Graph&)>, const char*> cases[] = {
      {[](Graph& graph) { graph.nodes[0].op = "cpu.Dense"; }, "internal operator cpu.Dense"},
      {[](Graph& graph) { graph.nodes[0].op = "Novel"; }, "unknown operator Novel; upgrade"},
      {[](Graph& graph) { graph.nodes[0].inputs[1] = 99; }, "value number 99"},
      {[](Graph& graph) { graph.outputs[0].value = kNoValue; }, "value number -1"},
      {[](Graph& graph) { std::swap(graph.nodes[0], graph.nodes[1]); }, "before it is defined"},
      {[](Graph& graph) { graph[graph.inputs[0]].type.shape->back() = 5; }, "fc/MatMul"},
      {[](Graph& graph) { graph[graph.inputs[0]].type.dtype = DType{8}; }, "element type 8"},
      {[](Graph& graph) { graph[graph.inputs[0]].type.shape->resize(17); }, "many dimensions"},
  };
  for (const auto& [spoil, message] : cases) {
    Graph graph = example_graph();
    spoil(graph);
    EXPECT_THAT(error_reading(bytes_of(graph)), HasSubstr(message));
  }
}

}  // namespace
}  // namespace burnish
