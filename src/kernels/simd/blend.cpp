#include "kernels/simd/blend.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/blend.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vecs.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

// Rows of a single float: along the last axis of a plain image. kTaps is 0 if it is not known.
template <int kTaps>
HWY_INLINE void blend_floats(const Blend& job) {
  const int64_t taps = kTaps > 0 ? kTaps : job.taps;
  for (int64_t row = 0; row < job.rows; ++row) {
    float sum = job.accumulates ? job.to[row] : 0;
    for (int64_t i = row * taps; i < (row + 1) * taps; ++i)
      sum += job.weights[i] * job.from[job.offsets[i]];
    job.to[row] = sum;
  }
}

void blend(const Blend& shared) {
  // A copy, which the compiler knows that no store can change.
  const Blend job = shared;
  if (job.columns == 1) {
    if (job.taps == 1) return blend_floats<1>(job);
    return job.taps == 2 ? blend_floats<2>(job) : blend_floats<0>(job);
  }
  for (int64_t row = 0; row < job.rows; ++row) {
    float* to = job.to + row * job.columns;
    for_each_group<4>(job.columns, [&]<int N>(int64_t column, int count) BURNISH_LAMBDA {
      Vecs<N> sum = job.accumulates ? load<N>(to + column, count) : splat<N>(0);
      for (int64_t i = row * job.taps; i < (row + 1) * job.taps; ++i) {
        sum = mul_add(load<N>(job.from + job.offsets[i] + column, count), job.weights[i], sum);
      }
      store(sum, to + column, count);
    });
  }
}

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

BlendFn blend_fn(Isa isa) { return BURNISH_FOR_ISA(isa, blend); }

}  // namespace burnish
#endif
