#include "kernels/simd/local_response.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/local_response.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

// Nearly every net has one of the two powers that roots give.
HWY_INLINE Vec raised(Vec base, float power) {
  if (power == 0.75f || power == 0.5f) {
    const Vec root = hn::Sqrt(base);
    return power == 0.5f ? root : hn::Mul(root, hn::Sqrt(root));
  }
  float lanes[kLanes];
  store(base, lanes);
  for (float& lane : lanes) lane = std::pow(lane, power);
  return load(lanes);
}

// The squares of many pixels are written, between gaps of zeros, before any is read: a load that
// straddles two recent stores would wait for both.
void respond(const LocalResponse& job, const float* from, float* to, int64_t pixels) {
  const int64_t channels = job.channels;
  const int64_t stride = channels + job.size - 1;
  const int64_t batch = std::min(kMaxResponseSpan / stride, pixels);
  float squares[kMaxResponseSpan];
  std::fill_n(squares, batch * stride, 0.0f);
  for (int64_t first = 0; first < pixels; first += batch) {
    const int64_t rows = std::min(batch, pixels - first);
    for (int64_t row = 0; row < rows; ++row) {
      for_each_vector(channels, [&](int64_t at, int count) BURNISH_LAMBDA {
        const Vec x = load(from + (first + row) * channels + at, count);
        store(hn::Mul(x, x), squares + row * stride + (job.size - 1) / 2 + at, count);
      });
    }
    for (int64_t row = 0; row < rows; ++row) {
      for_each_vector(channels, [&](int64_t at, int count) BURNISH_LAMBDA {
        Vec sum = zero();
        for (int64_t tap = 0; tap < job.size; ++tap) {
          sum = hn::Add(sum, load(squares + row * stride + at + tap, count));
        }
        const Vec divisor = raised(hn::MulAdd(sum, splat(job.factor), splat(job.bias)), job.power);
        const int64_t place = (first + row) * channels + at;
        store(hn::Div(load(from + place, count), divisor), to + place, count);
      });
    }
  }
}

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

LocalResponseFn local_response_fn(Isa isa) { return BURNISH_FOR_ISA(isa, respond); }

}  // namespace burnish
#endif
