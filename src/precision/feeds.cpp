#include "precision/feeds.h"

#include <algorithm>
#include <map>
#include <memory>
#include <tuple>

#include "base/error.h"
#include "base/thread_pool.h"
#include "runtime/session.h"

namespace burnish {
namespace {

// The graph with the feeds as its further outputs.
std::shared_ptr<const Program> build_probed(Graph graph, std::span<Feed* const> feeds,
                                            const PrecisionJob& job) {
  for (size_t i = 0; i < graph.outputs.size(); ++i) graph.outputs[i].name = cat("output {}", i);
  for (const Feed* feed : feeds) {
    graph.outputs.push_back({cat("output {}", graph.outputs.size()), feed->value});
  }
  return job.build(std::move(graph));
}

// Shared weights are rounded once for all their inputs, and a depthwise filter has too few to gain.
bool suits_covariance(const Layer& layer) {
  return layer.kind != LayerKind::kDepthwise && !layer.shares_weights &&
         layer.taps <= Covariance::kLargestBlock;
}

}  // namespace

std::vector<Feed> find_feeds(std::span<const Layer> layers) {
  std::vector<Feed> feeds;
  std::map<std::tuple<int, ValueId, int>, size_t> known;
  for (size_t index = 0; index < layers.size(); ++index) {
    const Layer& layer = layers[index];
    if (layer.kind == LayerKind::kOther) continue;
    const auto [entry, is_new] =
        known.try_emplace({layer.graph, layer.input, layer.channel_axis()}, feeds.size());
    if (is_new) feeds.push_back({layer.graph, layer.input, layer.channel_axis()});
    feeds[entry->second].readers.push_back(index);
  }
  return feeds;
}

Covariances observe_feeds(const Graph& graph, std::span<const Layer> layers, std::span<Feed> feeds,
                          const PrecisionJob& job) {
  std::vector<Feed*> watched;
  std::vector<Observer> observers;
  for (Feed& feed : feeds) {
    // Random tokens still show a transformer's outlying channels, but noise is nothing like a
    // photo.
    const Layer& reader = layers[feed.readers[0]];
    if (feed.graph != 0 || (!job.data_is_real() && reader.kind != LayerKind::kDense)) continue;
    watched.push_back(&feed);
    observers.emplace_back(reader.kind == LayerKind::kDepthwise ? reader.outputs : reader.channels,
                           feed.axis);
  }

  Session gram(job.build(Covariance::gram_graph()));
  Covariances covariances(layers.size());
  // Each with its place among the watched.
  std::vector<std::pair<Covariance*, size_t>> distinct;
  for (size_t i = 0; job.data_is_real() && i < watched.size(); ++i) {
    std::shared_ptr<Covariance> of_one_tap;
    for (const size_t reader : watched[i]->readers) {
      const Layer& layer = layers[reader];
      if (!suits_covariance(layer)) continue;
      std::shared_ptr<Covariance>& own = layer.taps == 1 ? of_one_tap : covariances[reader];
      if (!own) {
        own = std::make_shared<Covariance>(graph, layer, gram);
        distinct.emplace_back(own.get(), i);
      }
      covariances[reader] = own;
    }
  }

  Session session(build_probed(graph, watched, job));
  job.calibrate([&](std::span<const Tensor> sample) {
    const std::span<const Tensor> tensors = session.run(sample).last(watched.size());
    parallel_for(std::ssize(watched), job.threads,
                 [&](int64_t i, int /*thread*/) { observers[i].add(tensors[i]); });
    for (const auto& [covariance, place] : distinct) covariance->add(tensors[place]);
  });
  for (const auto& [covariance, place] : distinct) covariance->finish();

  for (size_t i = 0; i < watched.size(); ++i) {
    watched[i]->overflows = !observers[i].is_finite();
    if (observers[i].is_finite() && !observers[i].empty()) {
      watched[i]->seen = observers[i].distribution();
    }
  }
  return covariances;
}

}  // namespace burnish
