#include "precision/quantized.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "precision/noise.h"
#include "precision/outliers.h"

namespace burnish {
namespace {

// With fewer, a dot product is mostly padding.
constexpr int64_t kFewestChannels = 8;
// Except for the colours of an image, which nearly fill a word of bytes.
constexpr int64_t kColours = 3;
// A dense layer takes static ranges, whose rounding fuses into the layer before, unless its noise
// would grow by more than this.
constexpr double kTolerableGrowth = 1.5;
// That of Gaussian weights and inputs.
constexpr double kUsualNoise = 2e-4;

// Fixes the feed's grid if it is to have one, and estimates its readers' noise.
void settle_feed(Feed& feed, std::span<const Layer> layers, const PrecisionJob& job,
                 Quantized& result) {
  if (!feed.seen) return;
  std::vector<double> importance(feed.seen->channels.size());
  std::vector<double> if_static;
  std::vector<double> if_dynamic;
  for (const size_t reader : feed.readers) {
    const NoiseModel model(result.graph, layers[reader], *feed.seen, job.formats.byte_dot);
    const double of_weights = model.of_weights(feed.divisors);
    if_static.push_back(of_weights + model.of_static_input(feed.divisors));
    if_dynamic.push_back(of_weights + model.of_dynamic_input(feed.divisors));
    std::ranges::transform(importance, model.importance(), importance.begin(), std::plus());
  }

  const auto makes_it = [&](const Layer& layer) {
    return layer.graph == feed.graph && layer.result == feed.value;
  };
  const auto is_tolerable = [](double with, double without) {
    return with <= kTolerableGrowth * without;
  };
  const bool is_static =
      feed.axis > 0 || (job.source == CalibrationSource::kCalibrationData &&
                        feed.divisors.empty() && std::ranges::any_of(layers, makes_it) &&
                        std::ranges::equal(if_static, if_dynamic, is_tolerable));
  if (is_static) feed.grid = choose_grid(*feed.seen, importance, job.method);
  if (!feed.divisors.empty()) feed.seen->divide(feed.divisors);
  for (size_t i = 0; i < feed.readers.size(); ++i) {
    result.layers[feed.readers[i]].noise = (is_static ? if_static : if_dynamic)[i];
  }
}

std::string_view obstacle_to_bytes(const Graph& graph, const Layer& layer, const Feed& feed) {
  const std::span<const float> weights =
      graph.constant(graph.nodes[layer.node].inputs[1])->values<float>();
  if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); })) {
    return "its weights are not all finite";
  }
  if (feed.overflows) return "its input overflows";
  if (feed.grid || layer.kind == LayerKind::kDense || layer.kind == LayerKind::kPointwise)
    return "";
  return layer.graph == 0 ? kNeedsData : "calibration cannot see into control flow";
}

}  // namespace

Quantized quantize(const Graph& graph, std::span<const Layer> layers, const PrecisionJob& job) {
  Quantized result = {graph, find_feeds(layers),
                      std::vector(layers.size(), QuantizedLayer{.noise = kUsualNoise})};
  Covariances covariances = observe_feeds(graph, layers, result.feeds, job);
  result.evened_feeds = move_outliers(result.graph, layers, result.feeds, job);
  for (size_t index = 0; index < result.feeds.size(); ++index) {
    job.tick();
    settle_feed(result.feeds[index], layers, job, result);
    for (const size_t reader : result.feeds[index].readers) result.layers[reader].feed = index;
  }

  const std::vector<const Graph*> graphs = graphs_in(result.graph);
  for (size_t index = 0; index < layers.size(); ++index) {
    job.tick();
    const Layer& layer = layers[index];
    QuantizedLayer& quantized = result.layers[index];
    const bool reads_image = layer.kind == LayerKind::kWindow && layer.channels >= kColours;
    if (!reads_image) quantized.obstacle = obstacle_to_narrow_products(layer);
    if (!quantized.obstacle.empty()) continue;
    const Feed& feed = result.feeds[quantized.feed];
    quantized.obstacle = obstacle_to_bytes(*graphs[layer.graph], layer, feed);
    if (!quantized.obstacle.empty()) continue;
    quantized.weights = round_to_bytes(*graphs[layer.graph], layer, feed,
                                       std::exchange(covariances[index], nullptr).get(), job);
  }
  return result;
}

std::string_view obstacle_to_narrow_products(const Layer& layer) {
  if (layer.kind == LayerKind::kOther) return "this kind of layer computes in float32";
  const int64_t channels = layer.kind == LayerKind::kDepthwise ? layer.outputs : layer.channels;
  return channels < kFewestChannels ? "it has too few input channels" : "";
}

}  // namespace burnish
