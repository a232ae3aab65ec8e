// Transcendental functions without branches, each within a few 1e-7 of the result's scale. NaN
// gives NaN, and infinities give the limits. The coefficients are minimax fits over the clamped
// ranges. Everything works on Vecs, so one vector v goes in as Vecs<1>{v}.

#if defined(BURNISH_KERNELS_SIMD_VECTOR_MATH_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_KERNELS_SIMD_VECTOR_MATH_H
#undef BURNISH_KERNELS_SIMD_VECTOR_MATH_H
#else
#define BURNISH_KERNELS_SIMD_VECTOR_MATH_H
#endif

#include "kernels/simd/vecs.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

constexpr float kLog2E = 1.44269504f;
// Adding this rounds a small float to an integer, and leaves that in the sum's low bits.
constexpr float kRounder = 0x1.8p23f;
constexpr float kExponentBias = 127;

template <int N>
HWY_INLINE Vecs<N> clamp(const Vecs<N>& x, float low, float high) {
  return at_most(at_least(x, low), high);
}

// The coefficients start with the constant term.
template <int N, class... Rest>
HWY_INLINE Vecs<N> polynomial(const Vecs<N>& x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 1) {
    return mul_add(x, rest..., first);
  } else {
    return mul_add(polynomial(x, rest...), x, first);
  }
}

// scale * 2^f for f in [-1/2, 1/2]. Exact at zero.
template <int N>
HWY_INLINE Vecs<N> exp2_near_zero(const Vecs<N>& f, float scale = 1) {
  return polynomial(f, scale, scale * 0.693147004f, scale * 0.240222424f, scale * 0.0555073358f,
                    scale * 0.00967151299f, scale * 0.00132647261f);
}

// A product that is left to the caller, who may have something to add to it.
template <int N>
struct Factors {
  Vecs<N> fraction;
  Vecs<N> power;
};

// 2^(rate * x), for exponents that round to between -127, which gives zero, and 128, which gives
// infinity. The relative error grows with |x|, which is harmless where large values saturate.
template <int N>
HWY_INLINE Factors<N> exp2_factors(const Vecs<N>& x, float rate) {
  const Vecs<N> rounded = mul_add(x, rate, kRounder + kExponentBias);
  const Vecs<N> whole = subtract(rounded, kRounder + kExponentBias);
  return {exp2_near_zero(mul_sub(x, rate, whole)), low_bits_as_exponent(rounded)};
}

// e^x for x <= 0, to within 2e-7 of one: all that a softmax needs. Exactly zero from -88 down.
template <int N>
HWY_INLINE Vecs<N> exp_of_nonpositive(const Vecs<N>& x) {
  const Factors<N> e = exp2_factors(at_least(x, -88.0f), kLog2E);
  return multiply(e.fraction, e.power);
}

// Relative to the result over the whole range. Results below 2e-38 may be zero.
template <int N>
HWY_INLINE Vecs<N> exp(const Vecs<N>& x) {
  // ln 2 in two parts, the first so short that its multiples are exact.
  constexpr float kLn2High = 0.693359375f;
  constexpr float kLn2Low = -2.12194440e-4f;
  // The power of two is halved and the fraction doubled, since the largest results need 2^128.
  constexpr float kOffset = kRounder + kExponentBias - 1;

  const Vecs<N> clamped = clamp(x, -87.5f, 89.0f);
  const Vecs<N> rounded = mul_add(clamped, kLog2E, kOffset);
  const Vecs<N> whole = subtract(rounded, kOffset);
  const Vecs<N> rest = neg_mul_add(whole, kLn2Low, neg_mul_add(whole, kLn2High, clamped));
  return multiply(exp2_near_zero(multiply(rest, kLog2E), 2), low_bits_as_exponent(rounded));
}

// numerator * sigmoid(x).
template <int N>
HWY_INLINE Vecs<N> times_sigmoid(const Vecs<N>& numerator, const Vecs<N>& x) {
  const Factors<N> e = exp2_factors(clamp(x, -88.7f, 88.0f), -kLog2E);
  return divide(numerator, mul_add(e.fraction, e.power, 1.0f));
}

template <int N>
HWY_INLINE Vecs<N> sigmoid(const Vecs<N>& x) {
  return times_sigmoid(splat<N>(1), x);
}

template <int N>
HWY_INLINE Vecs<N> tanh(const Vecs<N>& x) {
  const Vecs<N> clamped = clamp(x, -10.0f, 10.0f);
  const Vecs<N> square = multiply(clamped, clamped);
  const Vecs<N> p =
      polynomial(square, 1.0f, 0.133744791f, 0.00348781585f, 2.04812623e-05f, 1.31776163e-08f);
  const Vecs<N> q =
      polynomial(square, 1.0f, 0.467077941f, 0.0258474071f, 0.000327292801f, 7.7040869e-07f);
  // The fit ends at 9.1 and then rises past one, so that this gives the limits exactly.
  return clamp(divide(multiply(clamped, p), q), -1.0f, 1.0f);
}

template <int N>
HWY_INLINE Vecs<N> erf(const Vecs<N>& x) {
  const Vecs<N> clamped = clamp(x, -4.5f, 4.5f);
  const Vecs<N> square = multiply(clamped, clamped);
  const Vecs<N> p = polynomial(square, 1.12837911f, 0.19354482f, 0.0531017184f, 0.00388333481f,
                               0.000284565933f, 1.98678731e-06f);
  const Vecs<N> q = polynomial(square, 1.0f, 0.504857183f, 0.115349904f, 0.015207232f,
                               0.00118556933f, 3.74202282e-05f);
  // As in tanh; this fit ends at 4.
  return clamp(divide(multiply(clamped, p), q), -1.0f, 1.0f);
}

// x Φ(x), as max(x, 0) - |x| Φ(-|x|). The square root of that tail is far easier to fit than erf,
// and a root at the end of the fit makes everything beyond it exact.
template <int N>
HWY_INLINE Vecs<N> gelu(const Vecs<N>& x) {
  constexpr float kEnd = 5.375f;
  const Vecs<N> a = at_most(abs(x), kEnd);
  const Vecs<N> q = polynomial(a, 208.863113f, -32.7104225f, 25.5353317f, -1.11171997f,
                               0.550970972f, 0.139369547f);
  const Vecs<N> p = multiply(mul_add(add(a, -10.1529112f), a, 27.4769344f), subtract(a, kEnd));
  const Vecs<N> root = divide(p, q);
  return neg_mul_add(multiply(root, root), a, at_least(x, 0.0f));
}

// x/2 (1 + tanh(u)), which is x sigmoid(2u), for u = sqrt(2/π) (x + 0.044715 x³).
template <int N>
HWY_INLINE Vecs<N> gelu_tanh(const Vecs<N>& x) {
  constexpr float kRate = 1.59576912f;
  return times_sigmoid(x, multiply(x, polynomial(multiply(x, x), kRate, kRate * 0.044715f)));
}

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
