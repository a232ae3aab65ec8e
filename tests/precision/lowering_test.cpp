// Whole graphs through lower_precision(), judged by the reference evaluation.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "ir/elements.h"
#include "kernels/byte_weights.h"
#include "ops/evaluate.h"
#include "precision/census.h"
#include "precision/precision.h"
#include "precision/quantized.h"
#include "precision/rescale.h"
#include "precision/weights.h"
#include "tune/rig.h"

namespace burnish {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::Random;
using testing::typed_graph;
using enum Precision;

constexpr std::string_view kBlocks = R"(
    input x: float32[1,3,8,8]
    const w0: float32[16,3,3,3]
    const b0: float32[16]
    const w1: float32[16,16,3,3]
    const w2: float32[16,1,3,3]
    const w3: float32[16,16,1,1]
    const b3: float32[16]
    const w4: float32[16,64]
    stem = Conv(x, w0, b0) {pads=[1,1,1,1]}
    a = Relu(stem)
    window = Conv(a, w1, b3) {pads=[1,1,1,1]}
    b = Relu(window)
    depthwise = Conv(b, w2) {pads=[1,1,1,1], group=16}
    mix = Conv(depthwise, w3, b3)
    sum = Add(mix, b)
    c = Relu(sum)
    pooled = GlobalAveragePool(c)
    flat = Flatten(pooled)
    y = MatMul(flat, w4)
    output y)";

// A job on random samples, whose examiner accepts anything.
struct Bench {
  explicit Bench(std::string_view text, int count = 8) : graph(typed_graph(text)) {
    for (int i = 0; i < count; ++i) samples.push_back(Random(i).inputs(graph));
    job.source = CalibrationSource::kCalibrationData;
    job.calibrate = [this](const auto& visit) { std::ranges::for_each(samples, visit); };
    job.timing.samples = std::span(samples).first(1);
    job.examiner.accepts = [](const Graph&) { return true; };
  }

  std::span<float> weights(std::string_view name) {
    return std::ranges::find(graph.values, name, &Value::name)->constant.value().values<float>();
  }
  double error_of(const Graph& other) const {
    const std::vector<Tensor> inputs = unseen.empty() ? Random(99).inputs(graph) : unseen;
    return relative_error(evaluate_graph(other, inputs)[0], evaluate_graph(graph, inputs)[0]);
  }
  std::vector<Precision> lower() {
    result = lower_precision(graph, job);
    std::vector<Precision> precisions;
    for (const LayerOutcome& layer : result.layers) precisions.push_back(layer.precision);
    return precisions;
  }

  Graph graph;
  std::vector<std::vector<Tensor>> samples;
  std::vector<Tensor> unseen;
  PrecisionJob job;
  Lowered result;
};

TEST(Int8, StaysInBytesBetweenLayers) {
  Bench bench(kBlocks);
  EXPECT_THAT(bench.lower(), ElementsAre(kInt8, kInt8, kInt8, kInt8, kHalfWeights));
  EXPECT_THAT(bench.result.layers[4].why, HasSubstr("too small"));
  EXPECT_LT(bench.error_of(bench.result.graph), 2e-2);

  // The residual reads the bytes too, so only the image is converted on its own, once interleaved.
  const auto program = bench.job.build(bench.result.graph);
  const std::span<const Node> nodes = program->lowered().nodes;
  EXPECT_EQ(nodes[0].op + " " + nodes[1].op, "Transpose QuantizeLinear");
  for (const Node& node : nodes.subspan(2)) {
    EXPECT_THAT(node.op, ::testing::Not(HasSubstr("uantize")));
  }
  const Census census = take_census(bench.result.graph, bench.samples[0]);
  EXPECT_EQ(census.int8, 64 * 16 * (27 + 144 + 9 + 16));
  EXPECT_EQ(census.total, census.int8 + 16 * 64);
}

TEST(Int8, LeavesAloneALayerOverOneChannel) {
  Bench bench(R"(
    input x: float32[1,1,16,16]
    const w: float32[32,1,5,5]
    y = Conv(x, w)
    output y)");
  EXPECT_THAT(bench.lower(), ElementsAre(kHalfWeights));
  EXPECT_THAT(bench.result.layers[0].why, HasSubstr("few input channels"));
}

TEST(Int8, TakesNoRangesFromGeneratedData) {
  Bench bench(kBlocks);
  bench.job.source = CalibrationSource::kGenerated;
  EXPECT_THAT(bench.lower(),
              ElementsAre(kHalfWeights, kHalfWeights, kHalfWeights, kInt8, kHalfWeights));
  EXPECT_EQ(bench.result.layers[1].why, kNeedsData);
  EXPECT_THAT(to_text(bench.result.graph), HasSubstr("RoundToBytes(depthwise) {axis=1}"));
}

TEST(Int8, LeavesAloneALayerWhoseInputOverflows) {
  Bench bench(R"(
    input x: float32[32,32]
    const w: float32[32,32]
    y = MatMul(x, w)
    output y)");
  bench.samples[3][0].values<float>()[5] = -std::numeric_limits<float>::infinity();
  EXPECT_THAT(bench.lower(), ElementsAre(kHalfWeights));
}

TEST(TiedWeights, AreStoredOnceInFloat16AndApartInInt8) {
  Bench bench(R"(
    input ids: int64[16]
    const table: float32[64,32]
    embedded = Gather(table, ids)
    flipped = Transpose(table)
    y = MatMul(embedded, flipped)
    output y)");
  EXPECT_THAT(bench.lower(), ElementsAre(kHalfWeights, kInt8));
  EXPECT_LT(bench.error_of(bench.result.graph), 2e-2);

  bench.job.level = Level::kFp16;
  bench.lower();
  size_t bytes = 0;
  for (const Value& value : bench.result.graph.values) {
    bytes += value.constant ? value.constant->byte_size() : 0;
  }
  EXPECT_EQ(bytes, 64 * 32 * 2);
}

TEST(Fp16, ComputesInBFloat16OnlyWhereTheTargetDoes) {
  Bench bench(kBlocks);
  bench.job.level = Level::kFp16;
  bench.weights("w4")[0] = 1e5;
  EXPECT_THAT(bench.lower(),
              ElementsAre(kHalfWeights, kHalfWeights, kHalfWeights, kHalfWeights, kFloat32));
  const double stored = bench.error_of(bench.result.graph);

  bench.job.formats.bf16_dot = true;
  EXPECT_THAT(bench.lower(),
              ElementsAre(kHalfWeights, kBFloat16, kHalfWeights, kBFloat16, kFloat32));
  EXPECT_EQ(take_census(bench.result.graph, bench.samples[0]).bfloat16, 64 * 16 * (144 + 16));
  EXPECT_GT(bench.error_of(bench.result.graph), stored);
  EXPECT_LT(bench.error_of(bench.result.graph), 2e-2);
}

TEST(Timing, LowersOnlyTheLayersThatWin) {
  Bench bench(kBlocks);
  bench.job.timing.seconds = 1e6;
  bench.job.timing.rigged_seconds = [](const Site& site, const Candidate&) {
    const Tensor* weights = site.constant(1);
    if (!weights || weights->rank() < 2) return 1e-6;
    if (weights->dtype() != DType::kInt8) return 1e-3;
    return weights->rank() == 2 ? 2e-3 : 2e-4;
  };
  bench.job.schedule.disabled.emplace(kFuseBlocks.name);
  const std::vector<Precision> precisions = bench.lower();
  EXPECT_THAT(precisions, ElementsAre(kInt8, kInt8, ::testing::_, kInt8, kHalfWeights));
  EXPECT_THAT(bench.result.layers[4].why, HasSubstr("measured"));

  // The products win as before, but what rounds their inputs costs more than they save.
  bench.job.source = CalibrationSource::kGenerated;
  bench.job.timing.rigged_seconds = [](const Site& site, const Candidate&) {
    return site.attributes().has("rounds_rows") || site.node.op == "RoundToBytes" ? 1 : 1e-3;
  };
  EXPECT_THAT(bench.lower(), ::testing::Each(kHalfWeights));
}

TEST(Rescaling, KeepsTheAnswersOfAWholeResidualStream) {
  Bench bench(kBlocks);
  const std::vector<Layer> layers = find_layers(bench.graph, bench.samples[0]);
  const Rescaler rescaler(bench.graph, layers);
  Graph rescaled = bench.graph;
  for (const size_t layer : {1, 2, 3}) {
    const Rescaling rescaling = rescaler.find(layers[layer].input, 1).value();
    rescaling.apply(Random(layer).floats({16}, 0.1, 10).values<float>(), rescaled);
  }
  EXPECT_LT(bench.error_of(rescaled), 1e-5);
  EXPECT_EQ(rescaler.find(layers[2].input, 1).value().values.size(), 7);
  EXPECT_FALSE(rescaler.find(layers[0].input, 1));
}

TEST(Rescaling, StopsAtWhatDoesNotCommute) {
  for (const std::string_view middle :
       {"b = Sigmoid(a)", "b = Transpose(a) {perm=[0,2,1,3]}", "b = Add(a, x)", "b = Add(a, row)",
        "b = Relu(a) output b", "b = Mul(a, a)"}) {
    const Bench bench(cat(R"(
      input x: float32[1,8,8,8]
      const v: float32[8,8,1,1]
      const w: float32[8,8,1,1]
      const row: float32[8]
      a = Conv(x, v)
      {}
      y = Conv(b, w)
      output y)",
                          middle));
    const std::vector<Layer> layers = find_layers(bench.graph, bench.samples[0]);
    EXPECT_FALSE(Rescaler(bench.graph, layers).find(layers[1].input, 1)) << middle;
  }
}

// One channel of the norm is 200 times the others, and the weights make up for it.
TEST(Outliers, MoveIntoTheWeightsWhetherOrNotTheNormCanTakeThem) {
  for (const bool has_other_reader : {false, true}) {
    Bench bench(cat(R"(
      input x: float32[16,64]
      const gain: float32[64]
      const w: float32[64,64]
      normal = LayerNormalization(x, gain)
      y = MatMul(normal, w)
      output y
      {})",
                    has_other_reader ? "output normal" : ""));
    bench.weights("gain")[0] = 200;
    for (float& weight : bench.weights("w").first(64)) weight /= 200;
    EXPECT_THAT(bench.lower(), ElementsAre(kInt8));
    EXPECT_EQ(bench.result.evened_inputs, 1);
    EXPECT_EQ(std::ranges::count(bench.result.graph.nodes, "Mul", &Node::op), has_other_reader);
    EXPECT_LT(bench.error_of(bench.result.graph), 0.03);  // Else about 0.3.
  }
}

// Neighbouring pixels are nearly equal, as in a photograph, and none is near zero.
Tensor smooth_image(uint64_t seed) {
  Random random(seed);
  Tensor image = random.floats({1, 24, 12, 12}, 0, 0.05);
  const Tensor levels = random.floats({24}, 1, 2);
  for (int64_t i = 0; i < image.size(); ++i) {
    image.values<float>()[i] += levels.values<float>()[i / 144];
  }
  return image;
}

TEST(Rounding, MakesUpForErrorsAndNeverSaturates) {
  Bench bench(R"(
    input x: float32[1,24,12,12]
    const w: float32[20,24,3,3]
    const b: float32[20]
    y = Conv(x, w, b)
    output y)",
              64);
  for (size_t i = 0; i < bench.samples.size(); ++i) bench.samples[i] = {smooth_image(i)};
  bench.unseen = {smooth_image(999)};
  const std::vector<Layer> layers = find_layers(bench.graph, bench.samples[0]);
  const Quantized quantized = quantize(bench.graph, layers, bench.job);

  const auto error_with = [&](const ByteWeights& bytes) {
    Graph graph = bench.graph;
    const Tensor weights =
        evaluate("DequantizeLinear", {bytes.levels, bytes.scales}, {{"axis", int64_t{0}}});
    graph[graph.nodes[0].inputs[1]].constant = weights;
    if (!bytes.correction.empty()) {
      std::optional<Tensor>& bias = graph[graph.nodes[0].inputs[2]].constant;
      bias = evaluate("Add", {bias.value(), Tensor::of({20}, bytes.correction)});
    }
    const FloatFilters filters(graph, layers[0]);
    for (int64_t output = 0; output < 20; ++output) {
      std::vector<int16_t> levels;
      for (const float weight : filters.read(output)) {
        levels.push_back(
            static_cast<int16_t>(std::lrint(weight / bytes.scales.values<float>()[output])));
      }
      EXPECT_TRUE(sums_fit_16_bits(levels, 24));
    }
    return bench.error_of(graph);
  };
  const double nearest = error_with(round_to_bytes(bench.graph, layers[0], {}, nullptr, bench.job));
  const double corrected =
      error_with(round_to_bytes(bench.graph, layers[0], quantized.feeds[0], nullptr, bench.job));
  EXPECT_LT(corrected, nearest / 2);
  EXPECT_LT(error_with(quantized.layers[0].weights), 0.8 * corrected);
}

}  // namespace
}  // namespace burnish
