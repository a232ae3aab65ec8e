#include "kernels/simd/arithmetic.h"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/arithmetic.cpp"
#include <hwy/foreach_target.h>
// After that one.
#include <hwy/contrib/math/math-inl.h>

#include "kernels/simd/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

template <int N>
HWY_INLINE Vecs<N> half_power(const Vecs<N>& x) {
  const Vec infinity = splat(std::numeric_limits<float>::infinity());
  Vecs<N> y = abs(sqrt(x));
  BURNISH_UNROLL
  for (int i = 0; i < N; ++i) {
    y.at[i] = hn::IfThenElse(hn::Eq(hn::Abs(x.at[i]), infinity), infinity, y.at[i]);
  }
  return y;
}

// Highway's functions hold within a range. Outside it, these mend or replace their results.

HWY_INLINE Vec logarithm(Vec x) {
  const Vec infinity = splat(std::numeric_limits<float>::infinity());
  const Vec positive = hn::IfThenElse(hn::Eq(x, infinity), x, hn::Log(Floats(), x));
  const Vec other = hn::IfThenElse(hn::Eq(x, zero()), hn::Neg(infinity),
                                   splat(std::numeric_limits<float>::quiet_NaN()));
  return hn::IfThenElse(hn::Gt(x, zero()), positive, other);
}

template <bool kCosine>
HWY_INLINE Vec wave(Vec x) {
  // Its reduction of the angle needs a fused multiply-add to be exact this far.
  constexpr float kLargest = HWY_NATIVE_FMA ? 39000 : 0;
  const auto near = hn::Le(hn::Abs(x), splat(kLargest));
  const Vec angle = hn::IfThenElseZero(near, x);
  const Vec y = kCosine ? hn::Cos(Floats(), angle) : hn::Sin(Floats(), angle);
  if (hn::AllTrue(Floats(), near)) return y;
  float lanes[kLanes];
  store(x, lanes);
  for (float& lane : lanes) lane = kCosine ? std::cos(lane) : std::sin(lane);
  return hn::IfThenElse(near, y, load(lanes));
}

HWY_INLINE Vec softplus(Vec x) {
  const Vec small = exp(Vecs<1>{hn::Neg(hn::Abs(x))}).at[0];
  return hn::Add(at_least(x, zero()), hn::Log1p(Floats(), small));
}

template <Unary kFunction>
HWY_INLINE Vec apply_singly(Vec x) {
  if constexpr (kFunction == Unary::kLog) return logarithm(x);
  if constexpr (kFunction == Unary::kSin) return wave<false>(x);
  if constexpr (kFunction == Unary::kCos) return wave<true>(x);
  if constexpr (kFunction == Unary::kAtan) return hn::Atan(Floats(), x);
  if constexpr (kFunction == Unary::kSoftplus) return softplus(x);
  if constexpr (kFunction == Unary::kFloor) return hn::Floor(x);
  if constexpr (kFunction == Unary::kCeil) return hn::Ceil(x);
  if constexpr (kFunction == Unary::kRound) {
    // Highway's plain C++ rounds the float just below one half upwards.
    return HWY_TARGET == HWY_SCALAR ? splat(std::nearbyint(hn::GetLane(x))) : hn::Round(x);
  }
}

template <Unary kFunction>
void singly(const float* from, float* to, int64_t size) {
  for_each_vector(size, [&](int64_t at, int count) BURNISH_LAMBDA {
    store(apply_singly<kFunction>(load(from + at, count)), to + at, count);
  });
}

template <Unary kFunction, int N>
HWY_INLINE Vecs<N> apply_unary(const Vecs<N>& x) {
  if constexpr (kFunction == Unary::kIdentity) return x;
  if constexpr (kFunction == Unary::kAbs) return abs(x);
  if constexpr (kFunction == Unary::kNeg) return negate(x);
  if constexpr (kFunction == Unary::kReciprocal) return divide(splat<N>(1), x);
  if constexpr (kFunction == Unary::kSqrt) return sqrt(x);
  if constexpr (kFunction == Unary::kExp) return exp(x);
  if constexpr (kFunction == Unary::kErf) return erf(x);
  if constexpr (kFunction == Unary::kSquare) return multiply(x, x);
  if constexpr (kFunction == Unary::kCube) return multiply(multiply(x, x), x);
  if constexpr (kFunction == Unary::kHalfPower) return half_power(x);
}

template <Unary kFunction>
void unary(const float* from, float* to, int64_t size) {
  for_each_group<kChains>(size, [&]<int N>(int64_t at, int count) BURNISH_LAMBDA {
    store(apply_unary<kFunction>(load<N>(from + at, count)), to + at, count);
  });
}

UnaryFn choose_unary(Unary function) {
  switch (function) {
    // clang-format off
    case Unary::kIdentity:   return unary<Unary::kIdentity>;
    case Unary::kAbs:        return unary<Unary::kAbs>;
    case Unary::kNeg:        return unary<Unary::kNeg>;
    case Unary::kReciprocal: return unary<Unary::kReciprocal>;
    case Unary::kSqrt:       return unary<Unary::kSqrt>;
    case Unary::kExp:        return unary<Unary::kExp>;
    case Unary::kErf:        return unary<Unary::kErf>;
    case Unary::kLog:        return singly<Unary::kLog>;
    case Unary::kSin:        return singly<Unary::kSin>;
    case Unary::kCos:        return singly<Unary::kCos>;
    case Unary::kAtan:       return singly<Unary::kAtan>;
    case Unary::kSoftplus:   return singly<Unary::kSoftplus>;
    case Unary::kFloor:      return singly<Unary::kFloor>;
    case Unary::kCeil:       return singly<Unary::kCeil>;
    case Unary::kRound:      return singly<Unary::kRound>;
    case Unary::kSquare:     return unary<Unary::kSquare>;
    case Unary::kCube:       return unary<Unary::kCube>;
    case Unary::kHalfPower:  return unary<Unary::kHalfPower>;
      // clang-format on
  }
  return nullptr;
}

template <Binary kFunction>
HWY_INLINE Vec apply_binary(Vec a, Vec b) {
  if constexpr (kFunction == Binary::kAdd) return hn::Add(a, b);
  if constexpr (kFunction == Binary::kSub) return hn::Sub(a, b);
  if constexpr (kFunction == Binary::kMul) return hn::Mul(a, b);
  if constexpr (kFunction == Binary::kDiv) return hn::Div(a, b);
  if constexpr (kFunction == Binary::kMin) return minimum(a, b);
  if constexpr (kFunction == Binary::kMax) return maximum(a, b);
  if constexpr (kFunction == Binary::kPRelu) return scale_negatives(a, b);
}

template <Binary kFunction, Repeated kRepeated>
void binary(const BinaryBlock& shared) {
  // A copy, which the compiler knows that no store can change.
  const BinaryBlock block = shared;
  const int tail = static_cast<int>(block.columns % kLanes);
  const int64_t whole = block.columns - tail;
  const float* end = block.to + block.rows * block.columns;

  for (int64_t row = 0; row < block.rows; ++row) {
    const float* a = block.a + row * block.a_stride;
    const float* b = block.b + row * block.b_stride;
    float* to = block.to + row * block.columns;
    const Vec repeated = splat(kRepeated == Repeated::kFirst ? *a : *b);
    const auto result = [&](int64_t at, int count) BURNISH_LAMBDA {
      return apply_binary<kFunction>(
          kRepeated == Repeated::kFirst ? repeated : load(a + at, count),
          kRepeated == Repeated::kSecond ? repeated : load(b + at, count));
    };

    int64_t at = 0;
    for (; at + 2 * kLanes <= whole; at += 2 * kLanes) {
      store(Vecs<2>{result(at, kLanes), result(at + kLanes, kLanes)}, to + at);
    }
    if (at < whole) store(result(at, kLanes), to + at);
    // Masked stores are slow on some CPUs, and later rows overwrite what a whole one spills.
    if (tail > 0)
      store(result(whole, tail), to + whole, end - to - whole >= kLanes ? kLanes : tail);
  }
}

template <Binary kFunction>
BinaryFn binary_with(Repeated repeated) {
  if (repeated == Repeated::kFirst) return binary<kFunction, Repeated::kFirst>;
  if (repeated == Repeated::kSecond) return binary<kFunction, Repeated::kSecond>;
  return binary<kFunction, Repeated::kNeither>;
}

BinaryFn choose_binary(Binary function, Repeated repeated) {
  switch (function) {
    // clang-format off
    case Binary::kAdd:   return binary_with<Binary::kAdd>(repeated);
    case Binary::kSub:   return binary_with<Binary::kSub>(repeated);
    case Binary::kMul:   return binary_with<Binary::kMul>(repeated);
    case Binary::kDiv:   return binary_with<Binary::kDiv>(repeated);
    case Binary::kMin:   return binary_with<Binary::kMin>(repeated);
    case Binary::kMax:   return binary_with<Binary::kMax>(repeated);
    case Binary::kPRelu: return binary_with<Binary::kPRelu>(repeated);
      // clang-format on
  }
  return nullptr;
}

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

UnaryFn unary_fn(Isa isa, Unary function) { return BURNISH_FOR_ISA(isa, choose_unary)(function); }

BinaryFn binary_fn(Isa isa, Binary function, Repeated repeated) {
  return BURNISH_FOR_ISA(isa, choose_binary)(function, repeated);
}

}  // namespace burnish
#endif
