#include "precision/ranges.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace burnish {
namespace {

constexpr double kTopLevel = UINT8_MAX;
// The share of elements that the percentile method cuts off at each end.
constexpr double kCutShare = 1e-5;

// One side of zero, for all channels together. Bin i holds magnitudes up to edge(i).
class Side {
 public:
  static constexpr int kBins = 512;

  // If `wary`, it counts the values that are feared as if they had been seen once.
  Side(const Distribution& distribution, std::span<const double> weights, float sign, bool wary) {
    const auto extreme = [&](const Distribution::Channel& channel) {
      if (wary) return sign > 0 ? channel.feared_high : channel.feared_low;
      return sign > 0 ? channel.high : channel.low;
    };
    for (const Distribution::Channel& channel : distribution.channels) {
      extent_ = std::max<double>(extent_, sign * extreme(channel));
    }
    const auto count = [&](float value, double mass) {
      if (value * sign <= 0) return;
      mass_[std::min(static_cast<int>(value * sign / extent_ * kBins), kBins - 1)] += mass;
    };
    for (size_t c = 0; c < weights.size(); ++c) {
      const Distribution::Channel& channel = distribution.channels[c];
      for (const Distribution::Bin& bin : channel.tails) count(bin.value, bin.share * weights[c]);
      if (wary) count(extreme(channel), distribution.least_share * weights[c]);
    }
  }

  double extent() const { return extent_; }
  double edge(int bin) const { return extent_ * (bin + 1) / kBins; }

  // The nearest edge beyond which there is no more than `mass`.
  double edge_leaving(double mass) const {
    int bin = kBins - 1;
    while (bin > 0 && (mass -= mass_[bin]) >= 0) --bin;
    return edge(bin);
  }

  // The edge with the least squared error, if the range reaches `opposite` on the other side and
  // `rounded` is the mass of all that is not zero.
  double best_edge(double opposite, double rounded) const {
    double best = extent_;
    double least = std::numeric_limits<double>::infinity();
    // Of what lies beyond the edge: its mass, and the first two moments.
    std::array<double, 3> beyond = {};
    for (int bin = kBins - 1; bin >= 0; --bin) {
      const double at = edge(bin);
      const double step = (at + opposite) / kTopLevel;
      const double error =
          rounded * step * step / 12 + beyond[2] - 2 * at * beyond[1] + at * at * beyond[0];
      if (error < least) {
        least = error;
        best = at;
      }
      beyond = {beyond[0] + mass_[bin], beyond[1] + mass_[bin] * at,
                beyond[2] + mass_[bin] * at * at};
    }
    return best;
  }

 private:
  double extent_ = 0;
  std::array<double, kBins> mass_ = {};
};

// `below` is a magnitude.
Grid grid_between(double below, double above) {
  const auto scale = static_cast<float>((below + above) / kTopLevel);
  if (scale < std::numeric_limits<float>::min()) return {};
  return {scale, static_cast<uint8_t>(std::min(kTopLevel, std::nearbyint(below / scale)))};
}

}  // namespace

Grid choose_grid(const Distribution& distribution, std::span<const double> importance,
                 Calibration method) {
  const size_t channels = distribution.channels.size();
  const std::vector<double> even(channels, 1.0 / static_cast<double>(channels));
  const bool is_mse = method == Calibration::kMse;
  const std::span<const double> weights = is_mse ? importance : even;
  const Side above(distribution, weights, 1, is_mse);
  const Side below(distribution, weights, -1, is_mse);
  if (method == Calibration::kMinMax) return grid_between(below.extent(), above.extent());
  if (method == Calibration::kPercentile) {
    return grid_between(below.edge_leaving(kCutShare), above.edge_leaving(kCutShare));
  }

  double rounded = 0;
  for (size_t c = 0; c < channels; ++c) rounded += distribution.channels[c].density * weights[c];
  // Each end moves the other's best place so little that two turns settle both.
  double low = below.extent();
  double high = 0;
  for (int turn = 0; turn < 2; ++turn) {
    high = above.best_edge(low, rounded);
    low = below.best_edge(high, rounded);
  }
  return grid_between(low, high);
}

}  // namespace burnish
