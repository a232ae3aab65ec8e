#include "precision/outliers.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "precision/noise.h"
#include "precision/rescale.h"

namespace burnish {
namespace {

// How much of the imbalance may move. All of it would trust the extremes of a few samples too far.
constexpr double kStrengths[] = {0.25, 0.5, 0.75};
// A channel that was quiet during calibration need not stay so.
constexpr float kQuietest = 0.25F;
// By how much the noise must fall.
constexpr double kLeastFreeGain = 1.05;
constexpr double kLeastPaidGain = 1.5;

// Raises each to at least a share of the median of those that are not zero.
void lift_the_quiet(std::vector<float>& sizes) {
  std::vector<float> heard = sizes;
  std::erase(heard, 0.0F);
  std::ranges::sort(heard);
  const float floor = heard.empty() ? 1 : heard[heard.size() / 2] * kQuietest;
  for (float& size : sizes) size = std::max(size, floor);
}

// Feeds that are divided alike, and the layers that read them.
class Balance {
 public:
  Balance(const Graph& graph, std::span<const Layer> layers, std::span<Feed* const> feeds,
          bool has_byte_dot)
      : activations_(feeds[0]->seen.value().channels.size()), weights_(activations_.size()) {
    for (const Feed* feed : feeds) {
      const Distribution& seen = feed->seen.value();
      for (const size_t reader : feed->readers) {
        const NoiseModel& model = readers_.emplace_back(graph, layers[reader], seen, has_byte_dot);
        is_dense_.push_back(layers[reader].kind == LayerKind::kDense);
        for (size_t c = 0; c < weights_.size(); ++c) {
          activations_[c] =
              std::max({activations_[c], seen.channels[c].high, -seen.channels[c].low});
          weights_[c] = std::max(weights_[c], model.peaks()[c]);
        }
      }
    }
    lift_the_quiet(activations_);
    lift_the_quiet(weights_);
  }

  // Nothing unless some divisors cut the noise by the factor `gain`.
  std::vector<float> best_divisors(double gain) const {
    std::vector<float> best;
    double least = noise({}) / gain;
    for (const double strength : kStrengths) {
      std::vector<float> candidate = divisors(strength);
      const double left = noise(candidate);
      if (!(left < least)) continue;
      least = left;
      best = std::move(candidate);
    }
    return best;
  }

 private:
  // Their geometric mean is 1, so that weights stay within the reach of float16.
  std::vector<float> divisors(double strength) const {
    std::vector<double> logs;
    double mean = 0;
    for (size_t c = 0; c < weights_.size(); ++c) {
      logs.push_back(strength * std::log(activations_[c]) - (1 - strength) * std::log(weights_[c]));
      mean += logs.back() / static_cast<double>(weights_.size());
    }
    std::vector<float> result;
    result.reserve(logs.size());
    for (const double log : logs) result.push_back(static_cast<float>(std::exp(log - mean)));
    return result;
  }

  double noise(std::span<const float> divisors) const {
    double total = 0;
    for (size_t i = 0; i < readers_.size(); ++i) {
      const NoiseModel& model = readers_[i];
      total += model.of_weights(divisors) +
               (is_dense_[i] ? model.of_dynamic_input(divisors) : model.of_static_input(divisors));
    }
    return total;
  }

  std::vector<NoiseModel> readers_;
  std::vector<bool> is_dense_;
  // The largest magnitudes in each channel.
  std::vector<float> activations_;
  std::vector<float> weights_;
};

// Those that a rescaling divides. None if any of them was not seen.
std::vector<Feed*> feeds_within(const Rescaling& rescaling, std::span<Feed> feeds) {
  std::vector<Feed*> within;
  for (Feed& feed : feeds) {
    const auto is_it = [&](const auto& entry) { return entry.first == feed.value; };
    if (feed.graph != 0 || std::ranges::none_of(rescaling.values, is_it)) continue;
    if (!feed.seen) return {};
    within.push_back(&feed);
  }
  return within;
}

}  // namespace

int move_outliers(Graph& graph, std::span<const Layer> layers, std::span<Feed> feeds,
                  const PrecisionJob& job) {
  // Scaling a filter as a whole changes nothing in how it rounds, so each choice can be made from
  // the weights as they were.
  const Graph original = graph;
  const Rescaler rescaler(original, layers);
  const auto divisors_for = [&](std::span<Feed* const> members, double gain) {
    return Balance(original, layers, members, job.formats.byte_dot).best_divisors(gain);
  };
  const auto shares_weights = [&](size_t reader) { return layers[reader].shares_weights; };

  int evened = 0;
  std::set<const Feed*> done;
  for (Feed& feed : feeds) {
    if (!feed.seen || done.contains(&feed)) continue;
    job.tick();
    const std::optional<Rescaling> rescaling = rescaler.find(feed.value, feed.axis);
    const std::vector<Feed*> members =
        rescaling ? feeds_within(*rescaling, feeds) : std::vector<Feed*>();
    if (!members.empty()) {
      done.insert(members.begin(), members.end());
      const std::vector<float> divisors = divisors_for(members, kLeastFreeGain);
      if (divisors.empty()) continue;
      rescaling.value().apply(divisors, graph);
      for (Feed* member : members) member->seen.value().divide(divisors);
      evened += static_cast<int>(members.size());
    } else if (feed.axis < 0 && std::ranges::none_of(feed.readers, shares_weights)) {
      feed.divisors = divisors_for(std::vector{&feed}, kLeastPaidGain);
      evened += feed.divisors.empty() ? 0 : 1;
    }
  }
  return evened;
}

}  // namespace burnish
