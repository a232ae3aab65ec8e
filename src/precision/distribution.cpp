#include "precision/distribution.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "ops/axes.h"

namespace burnish {
namespace {

constexpr int64_t kKeptVectors = 128;

// A float's exponent and first three bits of mantissa number its bin.
constexpr int kBitsWithinBin = 20;

uint32_t bin_of(float magnitude) { return std::bit_cast<uint32_t>(magnitude) >> kBitsWithinBin; }

float middle_of(uint32_t bin) {
  return std::bit_cast<float>((2 * bin + 1) << (kBitsWithinBin - 1));
}

}  // namespace

void Distribution::divide(std::span<const float> divisors) {
  for (size_t c = 0; c < channels.size(); ++c) {
    Channel& channel = channels[c];
    channel.low /= divisors[c];
    channel.high /= divisors[c];
    channel.feared_low /= divisors[c];
    channel.feared_high /= divisors[c];
    channel.mean /= divisors[c];
    channel.variance /= divisors[c] * divisors[c];
    for (Bin& bin : channel.tails) bin.value /= divisors[c];
  }
  divided_by.assign(divisors.begin(), divisors.end());
  for (size_t i = 0; i < vectors.size(); ++i) vectors[i] /= divisors[i % channels.size()];
}

void Observer::Tail::add(float magnitude) {
  current_ = std::max(current_, magnitude);
  if (magnitude > largest_) {
    const uint32_t rise = std::min(bin_of(magnitude) - bin_of(largest_), kBins);
    std::shift_right(counts_.begin(), counts_.end(), rise);
    std::fill_n(counts_.begin(), rise, 0);
    largest_ = magnitude;
  }
  const uint32_t depth = bin_of(largest_) - bin_of(magnitude);
  if (depth < kBins) ++counts_[depth];
}

void Observer::Tail::end_sample() {
  runner_up_ = std::max(runner_up_, std::min(leader_, current_));
  leader_ = largest_;
  current_ = 0;
  ++samples_;
}

void Observer::Tail::append_to(std::vector<Distribution::Bin>& bins, float sign,
                               double elements) const {
  for (uint32_t depth = 0; depth < kBins; ++depth) {
    if (counts_[depth] == 0) continue;
    const float magnitude = depth == 0 ? largest_ : middle_of(bin_of(largest_) - depth);
    const double share = static_cast<double>(counts_[depth]) / elements;
    bins.push_back({sign * magnitude, static_cast<float>(share)});
  }
}

void Observer::Tally::add(float value) {
  if (value == 0) return;
  (value > 0 ? above : below).add(std::abs(value));
  sum += value;
  squares += static_cast<double>(value) * value;
  ++nonzero;
}

void Observer::add(const Tensor& tensor) {
  const AxisSplit split = split_at(tensor.shape(), normalize_axis(axis_, tensor.rank()));
  BURNISH_CHECK(split.size == std::ssize(channels_));
  const float* element = tensor.values<float>().data();
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (int64_t inner = 0; inner < split.inner; ++inner)
      offer_vector(element + inner, split.inner);
    for (Tally& channel : channels_) {
      for (int64_t inner = 0; inner < split.inner; ++inner) channel.add(*element++);
    }
  }
  for (Tally& channel : channels_) {
    channel.above.end_sample();
    channel.below.end_sample();
  }
}

// Reservoir sampling: every vector so far is equally likely to be among those kept.
void Observer::offer_vector(const float* first, int64_t stride) {
  const int64_t seen = vectors_seen_++;
  const int64_t slot = seen < kKeptVectors ? seen : static_cast<int64_t>(random_() % (seen + 1));
  if (slot >= kKeptVectors) return;
  const int64_t size = std::ssize(channels_);
  if (seen < kKeptVectors) vectors_.resize(vectors_.size() + size);
  for (int64_t c = 0; c < size; ++c) vectors_[slot * size + c] = first[c * stride];
}

bool Observer::is_finite() const {
  // A variance must fit a float too.
  const auto fits = [](const Tally& channel) {
    return std::isfinite(static_cast<float>(channel.squares));
  };
  return std::ranges::all_of(channels_, fits);
}

Distribution Observer::distribution() const {
  const auto elements = static_cast<double>(vectors_seen_);
  Distribution result = {.vectors = vectors_, .least_share = static_cast<float>(1 / elements)};
  for (const Tally& tally : channels_) {
    const double mean = tally.sum / elements;
    Distribution::Channel& channel = result.channels.emplace_back();
    channel.low = -tally.below.largest();
    channel.high = tally.above.largest();
    channel.feared_low = -tally.below.feared();
    channel.feared_high = tally.above.feared();
    channel.mean = static_cast<float>(mean);
    channel.variance = static_cast<float>(std::max(0.0, tally.squares / elements - mean * mean));
    channel.density = static_cast<float>(static_cast<double>(tally.nonzero) / elements);
    tally.above.append_to(channel.tails, 1, elements);
    tally.below.append_to(channel.tails, -1, elements);
  }
  return result;
}

}  // namespace burnish
