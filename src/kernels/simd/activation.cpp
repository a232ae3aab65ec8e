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

// Walks a block's whole vectors row by row. A matmul tile's rows are too short to fill the chains,
// so a group of vectors has to reach across them.
class Cursor {
 public:
  Cursor(int64_t width, int64_t stride) : row_end_(width), gap_(stride - width), stride_(stride) {}

  HWY_INLINE int64_t next() {
    const int64_t current = at_;
    at_ += kLanes;
    if (at_ == row_end_) {
      at_ += gap_;
      row_end_ += stride_;
    }
    return current;
  }

 private:
  int64_t at_ = 0;
  int64_t row_end_;
  int64_t gap_;
  int64_t stride_;
};

template <Activation::Kind kKind, int N>
HWY_INLINE void activate_next(Cursor& cursor, const float* from, float* to, float alpha,
                              float beta) {
  int64_t at[N];
  Vecs<N> x;
  BURNISH_UNROLL
  for (int i = 0; i < N; ++i) {
    at[i] = cursor.next();
    x.at[i] = load(from + at[i]);
  }
  const Vecs<N> y = apply<kKind>(x, alpha, beta);
  BURNISH_UNROLL
  for (int i = 0; i < N; ++i) store(y.at[i], to + at[i]);
}

template <Activation::Kind kKind>
void activate(const Activation& activation, const float* from, float* to, int64_t rows,
              int64_t columns, int64_t stride) {
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  if (stride == columns) {
    columns *= rows;
    rows = 1;
  }
  const int tail = static_cast<int>(columns % kLanes);
  const int64_t width = columns - tail;

  Cursor cursor(width, stride);
  int64_t left = rows * (width / kLanes);
  for (; left >= kChains; left -= kChains) {
    activate_next<kKind, kChains>(cursor, from, to, alpha, beta);
  }
  for (; left > 0; --left) activate_next<kKind, 1>(cursor, from, to, alpha, beta);

  if (tail == 0) return;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t at = row * stride + width;
    store(apply<kKind>(Vecs<1>{load(from + at, tail)}, alpha, beta).at[0], to + at, tail);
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
