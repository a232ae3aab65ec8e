// Sums that stay in registers from their first term to their activation.

#if defined(BURNISH_KERNELS_SIMD_SUMS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_KERNELS_SIMD_SUMS_H
#undef BURNISH_KERNELS_SIMD_SUMS_H
#else
#define BURNISH_KERNELS_SIMD_SUMS_H
#endif

#include <limits>

#include "kernels/simd/finish.h"
#include "kernels/simd/vecs.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

// sum += a * b, in place. Free to choose among x86's three forms of the instruction, GCC moves sums
// from register to register until one spills, which costs a full tile a tenth of its speed.
HWY_INLINE void accumulate(Vec& sum, Vec a, Vec b) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_NEON
  asm("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum.raw) : "w"(a.raw), "w"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

// The part of a Finish that is applied in registers.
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
