#include "kernels/simd/activation.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/activation.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

template <Activation::Kind kKind, int N>
HWY_INLINE Vecs<N> apply(const Vecs<N>& x, float alpha, float beta) {
  if constexpr (kKind == Activation::kClip) return clamp(x, alpha, beta);
  if constexpr (kKind == Activation::kLeakyRelu) return scale_negatives(x, alpha);
  if constexpr (kKind == Activation::kHardSigmoid) return clamp(mul_add(x, alpha, beta), 0, 1);
  if constexpr (kKind == Activation::kHardSwish) {
    return multiply(x, clamp(mul_add(x, 1.0f / 6, 0.5f), 0, 1));
  }
  if constexpr (kKind == Activation::kSigmoid) return sigmoid(x);
  if constexpr (kKind == Activation::kSilu) return times_sigmoid(x, x);
  if constexpr (kKind == Activation::kTanh) return tanh(x);
  if constexpr (kKind == Activation::kGelu) return gelu(x);
  if constexpr (kKind == Activation::kGeluTanh) return gelu_tanh(x);
}

// A matmul tile's rows are too short to fill the chains, so this many go down it side by side.
constexpr int kRowsAtOnce = kRegisters == 32 ? 4 : 3;

template <Activation::Kind kKind>
void activate(const Activation& activation, const float* from, float* to, int64_t rows,
              int64_t columns, int64_t stride) {
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  if (stride == columns) {
    columns *= rows;
    rows = 1;
  }

  int64_t row = 0;
  for (; row + kRowsAtOnce <= rows; row += kRowsAtOnce) {
    for_each_vector(columns, [&](int64_t column, int count) BURNISH_LAMBDA {
      const int64_t at = row * stride + column;
      Vecs<kRowsAtOnce> x;
      BURNISH_UNROLL
      for (int i = 0; i < kRowsAtOnce; ++i) x.at[i] = load(from + at + i * stride, count);
      const Vecs<kRowsAtOnce> y = apply<kKind>(x, alpha, beta);
      BURNISH_UNROLL
      for (int i = 0; i < kRowsAtOnce; ++i) store(y.at[i], to + at + i * stride, count);
    });
  }
  for (; row < rows; ++row) {
    for_each_group<kChains>(columns, [&]<int N>(int64_t column, int count) BURNISH_LAMBDA {
      const int64_t at = row * stride + column;
      store(apply<kKind>(load<N>(from + at, count), alpha, beta), to + at, count);
    });
  }
}

ActivateFn choose_activation(Activation::Kind kind) {
  switch (kind) {
    // clang-format off
    case Activation::kNone:        break;
    case Activation::kClip:        return activate<Activation::kClip>;
    case Activation::kLeakyRelu:   return activate<Activation::kLeakyRelu>;
    case Activation::kHardSigmoid: return activate<Activation::kHardSigmoid>;
    case Activation::kHardSwish:   return activate<Activation::kHardSwish>;
    case Activation::kSigmoid:     return activate<Activation::kSigmoid>;
    case Activation::kSilu:        return activate<Activation::kSilu>;
    case Activation::kTanh:        return activate<Activation::kTanh>;
    case Activation::kGelu:        return activate<Activation::kGelu>;
    case Activation::kGeluTanh:    return activate<Activation::kGeluTanh>;
      // clang-format on
  }
  return nullptr;
}

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

ActivateFn activate_fn(Isa isa, Activation::Kind kind) {
  return BURNISH_FOR_ISA(isa, choose_activation)(kind);
}

}  // namespace burnish
#endif
