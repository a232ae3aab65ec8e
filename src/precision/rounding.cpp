#include "precision/rounding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/thread_pool.h"
#include "kernels/byte_weights.h"
#include "precision/weights.h"

namespace burnish {
namespace {

// So many filters are rounded side by side, in lanes that the compiler can keep in vectors.
constexpr int64_t kLanes = 16;
using Lanes = std::array<float, kLanes>;

// One output channel's weights, in steps.
struct Filter {
  float step = 1;
  std::vector<float> exact;
  std::vector<int16_t> levels;
};

class Rounder {
 public:
  Rounder(const Graph& graph, const Layer& layer, const Feed& feed, bool has_byte_dot)
      : layer_(layer), feed_(feed), filters_(graph, layer), has_byte_dot_(has_byte_dot) {}

  const FloatFilters& filters() const { return filters_; }

  Filter nearest(int64_t output) const {
    Filter filter = {.exact = filters_.read(output, feed_.divisors)};
    filter.step = weight_step(layer_, filter.exact, has_byte_dot_);
    filter.levels.reserve(filter.exact.size());
    for (float& weight : filter.exact) {
      weight /= filter.step;
      filter.levels.push_back(static_cast<int16_t>(std::lrint(weight)));
    }
    return filter;
  }

  // Rounds one block of each filter anew, from its last weight to its first.
  void compensate(std::span<Filter> filters, Range channels, std::span<const float> factor) const {
    const int64_t size = channels.size() * layer_.taps;
    // What the errors so far ask of each weight that is still to come.
    std::vector<Lanes> owed(size);
    for (int64_t i = size; i-- > 0;) {
      const float* row = &factor[i * size];
      const int64_t tap = i / channels.size();
      const int64_t channel = channels.begin + i % channels.size();
      const int64_t index = tap * layer_.channels + channel;
      Lanes errors = {};
      for (size_t lane = 0; lane < filters.size(); ++lane) {
        Filter& filter = filters[lane];
        move_to(filter, tap, channel, filter.exact[index] + owed[i][lane] / row[i]);
        errors[lane] = filter.exact[index] - static_cast<float>(filter.levels[index]);
      }
      for (int64_t j = 0; j < i; ++j) {
        const float share = row[j];
        for (int64_t lane = 0; lane < kLanes; ++lane) owed[j][lane] += share * errors[lane];
      }
    }
  }

  // The mean of what rounding takes from the filter's results.
  float lost(const Filter& filter, int64_t output) const {
    const Distribution::Channel* channels =
        &feed_.seen.value().channels[layer_.kind == LayerKind::kDepthwise ? output : 0];
    float sum = 0;
    for (size_t i = 0; i < filter.exact.size();) {
      for (int64_t c = 0; c < layer_.channels; ++c, ++i) {
        sum += (filter.exact[i] - static_cast<float>(filter.levels[i])) * channels[c].mean;
      }
    }
    return sum * filter.step;
  }

 private:
  // Leaves the weight as it is rather than cost the filter the CPU's fastest product.
  void move_to(Filter& filter, int64_t tap, int64_t channel, float wanted) const {
    if (!(std::abs(wanted) <= INT8_MAX)) return;
    int16_t* row = &filter.levels[tap * layer_.channels];
    const int16_t before = std::exchange(row[channel], static_cast<int16_t>(std::lrint(wanted)));
    if (has_byte_dot_ || before == row[channel]) return;
    const int64_t first = channel / kByteRun * kByteRun;
    const int64_t run = std::min(kByteRun, layer_.channels - first);
    if (!sums_fit_16_bits({row + first, static_cast<size_t>(run)}, run)) row[channel] = before;
  }

  const Layer& layer_;
  const Feed& feed_;
  FloatFilters filters_;
  bool has_byte_dot_;
};

}  // namespace

ByteWeights round_to_bytes(const Graph& graph, const Layer& layer, const Feed& feed,
                           const Covariance* covariance, const PrecisionJob& job) {
  const Rounder rounder(graph, layer, feed, job.formats.byte_dot);
  const bool corrects = job.data_is_real() && feed.seen && layer.bias;
  std::vector<std::vector<float>> factors(covariance && feed.seen ? covariance->blocks() : 0);
  parallel_for(std::ssize(factors), job.threads, [&](int64_t block, int /*thread*/) {
    factors[block] = covariance->factor(block, feed.seen.value().divided_by, corrects);
  });

  ByteWeights bytes = {Tensor(DType::kInt8, rounder.filters().shape()),
                       Tensor(DType::kFloat32, {layer.outputs}),
                       std::vector<float>(corrects ? layer.outputs : 0)};
  const std::span<int8_t> levels = bytes.levels.values<int8_t>();
  parallel_for(ceil_div(layer.outputs, kLanes), job.threads, [&](int64_t group, int /*thread*/) {
    const Range outputs = {group * kLanes, std::min(layer.outputs, (group + 1) * kLanes)};
    std::vector<Filter> filters;
    for (int64_t output = outputs.begin; output < outputs.end; ++output) {
      filters.push_back(rounder.nearest(output));
    }
    for (int64_t block = 0; block < std::ssize(factors); ++block) {
      rounder.compensate(filters, covariance->channels_of(block), factors[block]);
    }
    for (int64_t output = outputs.begin; output < outputs.end; ++output) {
      const Filter& filter = filters[output - outputs.begin];
      bytes.scales.values<float>()[output] = filter.step;
      if (corrects) bytes.correction[output] = rounder.lost(filter, output);
      rounder.filters().write(output, filter.levels, levels);
    }
  });
  return bytes;
}

}  // namespace burnish
