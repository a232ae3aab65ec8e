// What calibration remembers of a tensor. It is gathered one sample at a time, in memory that does
// not grow with their number, and by channel, so that it still holds once channels are rescaled.
#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "burnish/tensor.h"

namespace burnish {

struct Distribution {
  struct Bin {
    float value = 0;
    float share = 0;  // Of the channel's elements.
  };

  struct Channel {
    // The extremes, which enclose zero.
    float low = 0;
    float high = 0;
    // New data will go further: by about as much as the most extreme sample went beyond the rest.
    float feared_low = 0;
    float feared_high = 0;
    float mean = 0;
    float variance = 0;
    float density = 0;  // The share of elements that are not zero, and so suffer from rounding.
    // A histogram of the values that are near enough to an extreme for a range to cut them off.
    std::vector<Bin> tails;
  };

  std::vector<Channel> channels;
  // A random few of the vectors along the channel axis, one after another.
  std::vector<float> vectors;

  // The share of one element in a channel.
  float least_share = 0;
  // Empty until divide().
  std::vector<float> divided_by;

  // Describes the tensor with each channel divided by its divisor. It is called once at most.
  void divide(std::span<const float> divisors);
};

class Observer {
 public:
  // `axis` holds the channels, and may count from the end.
  Observer(int64_t channels, int axis) : axis_(axis), channels_(channels) {}

  void add(const Tensor& tensor);
  bool empty() const { return vectors_seen_ == 0; }
  bool is_finite() const;
  Distribution distribution() const;

 private:
  // Counts magnitudes in bins of an eighth of an octave, from the largest so far downwards.
  class Tail {
   public:
    void add(float magnitude);
    void end_sample();
    float largest() const { return largest_; }
    float feared() const { return samples_ > 1 ? 2 * largest_ - runner_up_ : largest_; }
    void append_to(std::vector<Distribution::Bin>& bins, float sign, double elements) const;

   private:
    static constexpr uint32_t kBins = 48;

    float largest_ = 0;
    // The largest of this sample, of all before it, and of those without the one that holds that.
    float current_ = 0;
    float leader_ = 0;
    float runner_up_ = 0;
    int64_t samples_ = 0;
    std::array<int64_t, kBins> counts_ = {};
  };

  struct Tally {
    Tail above;
    Tail below;
    double sum = 0;
    double squares = 0;
    int64_t nonzero = 0;

    void add(float value);
  };

  void offer_vector(const float* first, int64_t stride);

  int axis_;
  std::vector<Tally> channels_;
  int64_t vectors_seen_ = 0;
  std::vector<float> vectors_;
  std::minstd_rand random_;  // NOLINT(cert-msc32-c,cert-msc51-cpp): jobs must be repeatable.
};

}  // namespace burnish
