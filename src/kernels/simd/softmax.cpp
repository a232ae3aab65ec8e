// Maxima may drop a NaN here: its exponential carries it into the sum, and so into every result.
#include "kernels/simd/softmax.h"

#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/softmax.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

constexpr float kLowest = -std::numeric_limits<float>::infinity();
constexpr int kGroup = 4;
// Partial sums move to a total this often, so that rounding errors do not pile up in long rows.
constexpr int64_t kSumBlock = 64;

HWY_INLINE Vec exp_below(Vec x, Vec top) {
  return exp_of_nonpositive(Vecs<1>{hn::Sub(x, top)}).at[0];
}

// The three passes over a row. Their `size` is a multiple of kLanes.

// Stores the logits, and returns the maximum of each lane.
template <bool kMasked>
HWY_INLINE Vec store_logits(const float* from, float scale, const float* mask, float* to,
                            int64_t size) {
  const auto step = [&]<int N>(Vecs<N>& tops, int64_t at) BURNISH_LAMBDA {
    const Vecs<N> x = load<N>(from + at);
    const Vecs<N> logits = kMasked ? mul_add(x, scale, load<N>(mask + at)) : multiply(x, scale);
    store(logits, to + at);
    tops = at_least(tops, logits);
  };
  int64_t at = 0;
  Vecs<kGroup> tops = splat<kGroup>(kLowest);
  for (; at + kGroup * kLanes <= size; at += kGroup * kLanes) step(tops, at);
  Vecs<1> top = {at_least(at_least(tops.at[0], tops.at[1]), at_least(tops.at[2], tops.at[3]))};
  for (; at < size; at += kLanes) step(top, at);
  return top.at[0];
}

// Replaces each x by exp(x - top), and returns the sum of each lane.
HWY_INLINE Vec exponentiate(float* row, int64_t size, Vec top) {
  int64_t at = 0;
  Vec sum = zero();
  for (; at + kGroup * kLanes <= size; at += kGroup * kLanes) {
    const Vecs<kGroup> e = exp_of_nonpositive(subtract(load<kGroup>(row + at), top));
    store(e, row + at);
    sum = hn::Add(sum, hn::Add(hn::Add(e.at[0], e.at[1]), hn::Add(e.at[2], e.at[3])));
  }
  for (; at < size; at += kLanes) {
    const Vec e = exp_below(load(row + at), top);
    store(e, row + at);
    sum = hn::Add(sum, e);
  }
  return sum;
}

HWY_INLINE void rescale(float* row, int64_t size, Vec factor) {
  int64_t at = 0;
  for (; at + kGroup * kLanes <= size; at += kGroup * kLanes) {
    store(multiply(load<kGroup>(row + at), factor), row + at);
  }
  for (; at < size; at += kLanes) store(hn::Mul(load(row + at), factor), row + at);
}

void softmax(const float* from, float scale, const float* mask, float* to, int64_t size) {
  // The partial vector stays in a register throughout, as masked stores are slow to read back.
  const int count = static_cast<int>(size % kLanes);
  const int64_t whole = size - count;
  Vec tail = splat(kLowest);
  if (count > 0) {
    const Vec offset = mask ? load(mask + whole, count) : zero();
    tail = first_lanes(hn::MulAdd(load(from + whole, count), splat(scale), offset), count, tail);
  }

  const Vec tops = mask ? store_logits<true>(from, scale, mask, to, whole)
                        : store_logits<false>(from, scale, mask, to, whole);
  const Vec top = hn::MaxOfLanes(Floats(), at_least(tops, tail));

  tail = count > 0 ? exp_below(tail, top) : zero();
  Vec sum = tail;
  for (int64_t at = 0; at < whole; at += kSumBlock * kLanes) {
    sum = hn::Add(sum, exponentiate(to + at, HWY_MIN(kSumBlock * kLanes, whole - at), top));
  }

  const Vec factor = hn::Div(splat(1), hn::SumOfLanes(Floats(), sum));
  rescale(to, whole, factor);
  if (count > 0) store(hn::Mul(tail, factor), to + whole, count);
}

void column_softmax(const float* from, float* to, int64_t size, int64_t columns, int64_t stride) {
  for_each_vector(columns, [&](int64_t column, int count) BURNISH_LAMBDA {
    const float* x = from + column;
    float* y = to + column;
    Vec top = splat(kLowest);
    for (int64_t i = 0; i < size; ++i) top = at_least(top, load(x + i * stride, count));

    Vec total = zero();
    for (int64_t block = 0; block < size; block += kSumBlock) {
      Vec sum = zero();
      for (int64_t i = block; i < HWY_MIN(block + kSumBlock, size); ++i) {
        const Vec e = exp_below(load(x + i * stride, count), top);
        store(e, y + i * stride, count);
        sum = hn::Add(sum, e);
      }
      total = hn::Add(total, sum);
    }

    const Vec factor = hn::Div(splat(1), total);
    for (int64_t i = 0; i < size; ++i) {
      store(hn::Mul(load(y + i * stride, count), factor), y + i * stride, count);
    }
  });
}

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

SoftmaxFn softmax_fn(Isa isa) { return BURNISH_FOR_ISA(isa, softmax); }
ColumnSoftmaxFn column_softmax_fn(Isa isa) { return BURNISH_FOR_ISA(isa, column_softmax); }

}  // namespace burnish
#endif
