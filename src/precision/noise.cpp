#include "precision/noise.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/math.h"
#include "precision/weights.h"

namespace burnish {
namespace {

// So many filters stand for all of a layer's.
constexpr int64_t kSampledFilters = 64;

double square(double x) { return x * x; }

float divisor_of(std::span<const float> divisors, size_t channel) {
  return divisors.empty() ? 1 : divisors[channel];
}

}  // namespace

NoiseModel::NoiseModel(const Graph& graph, const Layer& layer, const Distribution& seen,
                       bool has_byte_dot)
    : graph_(graph),
      layer_(layer),
      seen_(seen),
      has_byte_dot_(has_byte_dot),
      importance_(seen.channels.size()),
      peaks_(seen.channels.size()) {
  // The weights are [outer, channel, run], whichever kind of layer they belong to.
  const std::span<const float> weights =
      graph.constant(graph.nodes[layer.node].inputs[1])->values<float>();
  const int64_t run = layer.output_axis == 1 ? layer.outputs : layer.taps;
  for (size_t i = 0; i < weights.size();) {
    for (size_t c = 0; c < peaks_.size(); ++c) {
      for (const size_t end = i + run; i < end; ++i) {
        importance_[c] += square(weights[i]);
        peaks_[c] = std::max(peaks_[c], std::abs(weights[i]));
      }
    }
  }
  // A single sample of one vector has no variance, and then its size has to do.
  constexpr double kShareOfMean = 1e-2;
  for (size_t c = 0; c < peaks_.size(); ++c) {
    const Distribution::Channel& channel = seen.channels[c];
    signal_ += importance_[c] * (channel.variance + kShareOfMean * square(channel.mean));
  }
  signal_ = std::max<double>(signal_, std::numeric_limits<float>::min());
  for (double& importance : importance_) importance /= signal_;
}

double NoiseModel::of_weights(std::span<const float> divisors) const {
  const auto variance_of = [&](size_t c) {
    return seen_.channels[c].variance / square(divisor_of(divisors, c));
  };
  double all_channels = 0;
  for (size_t c = 0; c < peaks_.size(); ++c) all_channels += variance_of(c);

  const FloatFilters filters(graph_, layer_);
  const int64_t stride = ceil_div(layer_.outputs, kSampledFilters);
  double noise = 0;
  for (int64_t output = 0; output < layer_.outputs; output += stride) {
    const std::vector<float> filter = filters.read(output, divisors);
    if (std::ranges::count(filter, 0.0F) == std::ssize(filter)) continue;
    noise += square(weight_step(layer_, filter, has_byte_dot_)) / 12 *
             (layer_.kind == LayerKind::kDepthwise ? variance_of(output) : all_channels);
  }
  return noise * static_cast<double>(stride * layer_.taps) / signal_;
}

double NoiseModel::of_static_input(std::span<const float> divisors) const {
  float low = 0;
  float high = 0;
  for (size_t c = 0; c < peaks_.size(); ++c) {
    low = std::min(low, seen_.channels[c].low / divisor_of(divisors, c));
    high = std::max(high, seen_.channels[c].high / divisor_of(divisors, c));
  }
  return of_input(square(high - low), divisors);
}

double NoiseModel::of_dynamic_input(std::span<const float> divisors) const {
  const size_t channels = peaks_.size();
  const size_t count = seen_.vectors.size() / channels;
  double sum = 0;
  for (size_t vector = 0; vector < count; ++vector) {
    float low = 0;
    float high = 0;
    for (size_t c = 0; c < channels; ++c) {
      const float value = seen_.vectors[vector * channels + c] / divisor_of(divisors, c);
      low = std::min(low, value);
      high = std::max(high, value);
    }
    sum += square(high - low);
  }
  return of_input(sum / static_cast<double>(count), divisors);
}

double NoiseModel::of_input(double squared_range, std::span<const float> divisors) const {
  double gain = 0;
  for (size_t c = 0; c < peaks_.size(); ++c) {
    gain += seen_.channels[c].density * importance_[c] * square(divisor_of(divisors, c));
  }
  return gain * squared_range / square(UINT8_MAX) / 12;
}

}  // namespace burnish
