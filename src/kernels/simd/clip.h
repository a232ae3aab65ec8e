// The part of a Finish that is applied in registers.

#if defined(BURNISH_KERNELS_SIMD_CLIP_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_KERNELS_SIMD_CLIP_H
#undef BURNISH_KERNELS_SIMD_CLIP_H
#else
#define BURNISH_KERNELS_SIMD_CLIP_H
#endif

#include <limits>

#include "kernels/simd/finish.h"
#include "kernels/simd/vecs.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

template <int N>
HWY_INLINE void clip_all(const Finish& finish, Vec (&sums)[N]) {
  if (!finish.clips) return;
  const Vec low = splat(finish.activation.alpha);
  BURNISH_UNROLL
  for (Vec& sum : sums) sum = at_least(sum, low);
  if (finish.activation.beta == std::numeric_limits<float>::infinity()) return;
  const Vec high = splat(finish.activation.beta);
  BURNISH_UNROLL
  for (Vec& sum : sums) sum = at_most(sum, high);
}

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
