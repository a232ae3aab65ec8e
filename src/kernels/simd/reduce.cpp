#include "kernels/simd/reduce.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/reduce.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/reducer.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

constexpr int kGroup = 4;

// Reduces term<N>(offset, count) over [0, size). Long rows go block by block, so that the rounding
// errors of a sum do not pile up.
template <class Reducer, class Term>
HWY_INLINE float fold(int64_t size, const Term& term) {
  constexpr int64_t kStep = kGroup * kLanes;
  constexpr int64_t kBlock = 64 * kStep;
  const int64_t grouped = size / kStep * kStep;
  Vecs<1> total = splat<1>(Reducer::kStart);
  int64_t at = 0;
  while (at < grouped) {
    const int64_t end = HWY_MIN(at + kBlock, grouped);
    Vecs<kGroup> parts = term.template operator()<kGroup>(at, kLanes);
    for (at += kStep; at < end; at += kStep) {
      parts = Reducer::combine(parts, term.template operator()<kGroup>(at, kLanes));
    }
    const Vecs<2> halves =
        Reducer::combine(Vecs<2>{parts.at[0], parts.at[1]}, Vecs<2>{parts.at[2], parts.at[3]});
    total = Reducer::combine(total, Reducer::combine(Vecs<1>{halves.at[0]}, Vecs<1>{halves.at[1]}));
  }
  for (; at + kLanes <= size; at += kLanes) {
    total = Reducer::combine(total, term.template operator()<1>(at, kLanes));
  }
  if (at < size) {
    const int count = static_cast<int>(size - at);
    const Vec tail = term.template operator()<1>(at, count).at[0];
    total = Reducer::combine(total, Vecs<1>{first_lanes(tail, count, splat(Reducer::kStart))});
  }
  return Reducer::of_lanes(total.at[0]);
}

template <class Reducer>
HWY_INLINE float reduce_row(const float* row, int64_t size) {
  return fold<Reducer>(
      size, [&]<int N>(int64_t at, int count) BURNISH_LAMBDA { return load<N>(row + at, count); });
}

template <class Reducer>
void reduce_rows(const ReduceBlock& block) {
  for (int64_t row = 0; row < block.rows; ++row) {
    const float result = reduce_row<Reducer>(block.from + row * block.stride, block.columns);
    block.to[row] = hn::GetLane(Reducer::finish(splat<1>(result), block.divisor).at[0]);
  }
}

template <class Reducer>
void reduce_columns(const ReduceBlock& block) {
  for_each_group<kGroup>(block.columns, [&]<int N>(int64_t at, int count) BURNISH_LAMBDA {
    Vecs<N> total = load<N>(block.from + at, count);
    for (int64_t row = 1; row < block.rows; ++row) {
      total = Reducer::combine(total, load<N>(block.from + row * block.stride + at, count));
    }
    store(Reducer::finish(total, block.divisor), block.to + at, count);
  });
}

ReduceFn choose_rows(Reduction reduction) {
  if (reduction == Reduction::kMin) return reduce_rows<Min>;
  return reduction == Reduction::kSum ? reduce_rows<Sum> : reduce_rows<Max>;
}

ReduceFn choose_columns(Reduction reduction) {
  if (reduction == Reduction::kMin) return reduce_columns<Min>;
  return reduction == Reduction::kSum ? reduce_columns<Sum> : reduce_columns<Max>;
}

// Each pass over a short row ends in a long wait for one number. Taking several rows through each
// pass lets the CPU overlap those waits.
void layer_norm(const LayerNormBlock& shared) {
  constexpr int64_t kMostRows = 8;
  constexpr int64_t kCachedFloats = 4096;
  // A copy, which the compiler knows that no store can change.
  const LayerNormBlock block = shared;
  const int64_t size = block.columns;
  const int64_t batch = HWY_MAX(1, HWY_MIN(kMostRows, kCachedFloats / size));

  for (int64_t first = 0; first < block.rows; first += batch) {
    const int64_t rows = HWY_MIN(batch, block.rows - first);
    const auto centered = [&]<int N>(int64_t row, float mean, int64_t at,
                                     int count) BURNISH_LAMBDA {
      return subtract(load<N>(block.from + (first + row) * size + at, count), mean);
    };

    float means[kMostRows];
    for (int64_t row = 0; row < rows; ++row) {
      means[row] = reduce_row<Sum>(block.from + (first + row) * size, size) / size;
    }

    float factors[kMostRows];
    for (int64_t row = 0; row < rows; ++row) {
      const float squares = fold<Sum>(size, [&]<int N>(int64_t at, int count) BURNISH_LAMBDA {
        const Vecs<N> x = centered.template operator()<N>(row, means[row], at, count);
        return multiply(x, x);
      });
      factors[row] = 1 / std::sqrt(squares / size + block.epsilon);
    }

    for (int64_t row = 0; row < rows; ++row) {
      float* to = block.to + (first + row) * size;
      const float mean = means[row];
      const float factor = factors[row];
      for_each_group<kGroup>(size, [&]<int N>(int64_t at, int count) BURNISH_LAMBDA {
        const Vecs<N> x = multiply(centered.template operator()<N>(row, mean, at, count), factor);
        const Vecs<N> bias = block.bias ? load<N>(block.bias + at, count) : splat<N>(0);
        store(mul_add(x, load<N>(block.scale + at, count), bias), to + at, count);
      });
    }
  }
}

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

ReduceFn reduce_rows_fn(Isa isa, Reduction reduction) {
  return BURNISH_FOR_ISA(isa, choose_rows)(reduction);
}

ReduceFn reduce_columns_fn(Isa isa, Reduction reduction) {
  return BURNISH_FOR_ISA(isa, choose_columns)(reduction);
}

LayerNormFn layer_norm_fn(Isa isa) { return BURNISH_FOR_ISA(isa, layer_norm); }

}  // namespace burnish
#endif
