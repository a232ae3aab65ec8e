// The reductions as vector operations.

#if defined(BURNISH_KERNELS_SIMD_REDUCER_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_KERNELS_SIMD_REDUCER_H
#undef BURNISH_KERNELS_SIMD_REDUCER_H
#else
#define BURNISH_KERNELS_SIMD_REDUCER_H
#endif

#include <limits>

#include "kernels/simd/vecs.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

struct Sum {
  static constexpr float kStart = 0;

  template <int N>
  static HWY_INLINE Vecs<N> combine(const Vecs<N>& a, const Vecs<N>& b) {
    return add(a, b);
  }
  template <int N>
  static HWY_INLINE Vecs<N> finish(const Vecs<N>& sum, float divisor) {
    return divide(sum, divisor);
  }
  static HWY_INLINE float of_lanes(Vec x) { return sum_of_lanes(x); }
};

struct Max {
  static constexpr float kStart = -std::numeric_limits<float>::infinity();

  template <int N>
  static HWY_INLINE Vecs<N> combine(const Vecs<N>& a, const Vecs<N>& b) {
    return maximum(a, b);
  }
  template <int N>
  static HWY_INLINE Vecs<N> finish(const Vecs<N>& top, float /*divisor*/) {
    return top;
  }
  static HWY_INLINE float of_lanes(Vec x) {
    if (!hn::AllFalse(Floats(), hn::IsNaN(x))) return std::numeric_limits<float>::quiet_NaN();
    return hn::GetLane(hn::MaxOfLanes(Floats(), x));
  }
};

struct Min : Max {
  static constexpr float kStart = std::numeric_limits<float>::infinity();

  template <int N>
  static HWY_INLINE Vecs<N> combine(const Vecs<N>& a, const Vecs<N>& b) {
    return negate(maximum(negate(a), negate(b)));
  }
  static HWY_INLINE float of_lanes(Vec x) { return -Max::of_lanes(hn::Neg(x)); }
};

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
