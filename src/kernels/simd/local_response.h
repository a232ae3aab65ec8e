// Local response normalization across the channels of channels-last pixels.
#pragma once

#include <cstdint>

#include "base/cpu.h"

namespace burnish {

// The most that `channels` and `size` may add up to.
constexpr int64_t kMaxResponseSpan = 4096;

// to = from / (bias + factor * the sum of `size` neighbouring squares)^power.
struct LocalResponse {
  int64_t channels;
  int64_t size;
  float factor;
  float bias;
  float power;
};

using LocalResponseFn = void (*)(const LocalResponse&, const float* from, float* to,
                                 int64_t pixels);

LocalResponseFn local_response_fn(Isa isa);

}  // namespace burnish
