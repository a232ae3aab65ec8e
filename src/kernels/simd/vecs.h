// Several vectors that are computed in lockstep. A polynomial is one long chain of dependent
// instructions, and the CPU overlaps too few such chains by itself: written over Vecs<4>, the same
// formula comes out as four chains, interleaved.

#if defined(BURNISH_KERNELS_SIMD_VECS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_KERNELS_SIMD_VECS_H
#undef BURNISH_KERNELS_SIMD_VECS_H
#else
#define BURNISH_KERNELS_SIMD_VECS_H
#endif

#include "kernels/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

// Enough chains to hide the latency of a multiply-add, and few enough for the registers.
constexpr int kChains = kRegisters == 32 ? 6 : 4;

// The same as std::max(x, low) and std::min(x, high): a NaN in x stays. Highway's own leave that
// to the instruction set.
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
HWY_INLINE Vec at_least(Vec x, Vec low) { return hn::Max(low, x); }
HWY_INLINE Vec at_most(Vec x, Vec high) { return hn::Min(high, x); }
#else
HWY_INLINE Vec at_least(Vec x, Vec low) { return hn::IfThenElse(hn::Lt(x, low), low, x); }
HWY_INLINE Vec at_most(Vec x, Vec high) { return hn::IfThenElse(hn::Lt(high, x), high, x); }
#endif

// NaN if either is.
HWY_INLINE Vec maximum(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }
HWY_INLINE Vec minimum(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }

HWY_INLINE float sum_of_lanes(Vec x) { return hn::GetLane(hn::SumOfLanes(Floats(), x)); }

// The first `count` lanes of x, and the others of `rest`.
HWY_INLINE Vec first_lanes(Vec x, int count, Vec rest) {
  return hn::IfThenElse(hn::FirstN(Floats(), count), x, rest);
}

template <int N>
struct Vecs {
  Vec at[N];
};

// Vector i of an operand, which may also be one vector or one float for all of them.
template <int N>
HWY_INLINE Vec part(const Vecs<N>& x, int i) {
  return x.at[i];
}
HWY_INLINE Vec part(Vec x, int /*i*/) { return x; }
HWY_INLINE Vec part(float x, int /*i*/) { return splat(x); }

// Defines `name` over Vecs and further operands as `op` over each vector.
#define BURNISH_LOCKSTEP(name, op)                                           \
  template <int N, class... Operands>                                        \
  HWY_INLINE Vecs<N> name(const Vecs<N>& x, const Operands&... operands) {   \
    Vecs<N> y;                                                               \
    BURNISH_UNROLL                                                           \
    for (int i = 0; i < N; ++i) y.at[i] = op(x.at[i], part(operands, i)...); \
    return y;                                                                \
  }

// The low 9 bits of x, moved to where the sign and the exponent are.
HWY_INLINE Vec low_bits_as_exponent(Vec x) {
  return hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), x)));
}
HWY_INLINE Vec scale_negatives(Vec x, Vec factor) {
  return hn::IfThenElse(hn::Lt(x, zero()), hn::Mul(x, factor), x);
}

BURNISH_LOCKSTEP(add, hn::Add)
BURNISH_LOCKSTEP(subtract, hn::Sub)
BURNISH_LOCKSTEP(multiply, hn::Mul)
BURNISH_LOCKSTEP(divide, hn::Div)
BURNISH_LOCKSTEP(mul_add, hn::MulAdd)
BURNISH_LOCKSTEP(mul_sub, hn::MulSub)
BURNISH_LOCKSTEP(neg_mul_add, hn::NegMulAdd)
BURNISH_LOCKSTEP(negate, hn::Neg)
BURNISH_LOCKSTEP(abs, hn::Abs)
BURNISH_LOCKSTEP(sqrt, hn::Sqrt)
BURNISH_LOCKSTEP(at_least, at_least)
BURNISH_LOCKSTEP(at_most, at_most)
BURNISH_LOCKSTEP(maximum, maximum)
BURNISH_LOCKSTEP(low_bits_as_exponent, low_bits_as_exponent)
BURNISH_LOCKSTEP(scale_negatives, scale_negatives)
#undef BURNISH_LOCKSTEP

template <int N>
HWY_INLINE Vecs<N> splat(float value) {
  Vecs<N> y;
  BURNISH_UNROLL
  for (int i = 0; i < N; ++i) y.at[i] = splat(value);
  return y;
}

// N adjacent vectors. Only a single one may be partial.
template <int N>
HWY_INLINE Vecs<N> load(const float* from, int count = kLanes) {
  Vecs<N> y;
  BURNISH_UNROLL
  for (int i = 0; i < N; ++i) y.at[i] = load(from + i * kLanes, count);
  return y;
}

template <int N>
HWY_INLINE void store(const Vecs<N>& x, float* to, int count = kLanes) {
  BURNISH_UNROLL
  for (int i = 0; i < N; ++i) store(x.at[i], to + i * kLanes, count);
}

// Calls body.template operator()<N>(offset, count) over [0, size): for groups of kGroup whole
// vectors while they last, and then for single vectors of `count` lanes.
template <int kGroup, class Body>
HWY_INLINE void for_each_group(int64_t size, const Body& body) {
  int64_t at = 0;
  for (; at + kGroup * kLanes <= size; at += kGroup * kLanes) {
    body.template operator()<kGroup>(at, kLanes);
  }
  for (; at + kLanes <= size; at += kLanes) body.template operator()<1>(at, kLanes);
  if (at < size) body.template operator()<1>(at, static_cast<int>(size - at));
}

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
