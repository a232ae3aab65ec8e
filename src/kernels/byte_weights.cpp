#include "kernels/byte_weights.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace burnish {
namespace {

constexpr int kLargestSum = INT16_MAX / UINT8_MAX;

// The most that the weights of one sign in any group of four add up to.
template <class Sum, class T>
Sum largest_sum(std::span<const T> weights, int64_t channels) {
  Sum largest = 0;
  for (int64_t tap = 0; tap < std::ssize(weights); tap += channels) {
    for (int64_t first = 0; first < channels; first += kByteRun) {
      T run[kByteRun] = {};
      std::copy_n(&weights[tap + first], std::min(kByteRun, channels - first), run);
      for (const T* w : {run, run + 2}) {
        // Twice the larger of the positive and the negative parts.
        const Sum sizes = std::abs(w[0]) + std::abs(w[1]) + std::abs(w[4]) + std::abs(w[5]);
        largest = std::max<Sum>(largest, sizes + std::abs(w[0] + w[1] + w[4] + w[5]));
      }
    }
  }
  return largest / 2;
}

}  // namespace

float byte_scale(std::span<const float> weights, int64_t channels, bool has_byte_dot) {
  float largest = 0;
  for (const float weight : weights) largest = std::max(largest, std::abs(weight));
  float scale = largest / INT8_MAX;
  // Rounding may add half a step to each of the four.
  if (!has_byte_dot) {
    scale = std::max(scale, largest_sum<float>(weights, channels) / (kLargestSum - 2));
  }
  return scale >= std::numeric_limits<float>::min() ? scale : 1;
}

bool sums_fit_16_bits(std::span<const int16_t> weights, int64_t channels) {
  return largest_sum<int>(weights, channels) <= kLargestSum;
}

}  // namespace burnish
