#include "kernels/simd/matvec.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/matvec.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vecs.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {
namespace {

void dot_rows(const RowDots& job) {
  // Enough sums to hide the latency of a multiply-add. Past the end, the last row stands in.
  constexpr int kRows = 8;
  for (int64_t first = 0; first < job.rows; first += kRows) {
    const float* rows[kRows];
    BURNISH_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const int64_t row = HWY_MIN(first + i, job.rows - 1);
      rows[i] = job.a + (job.row_offsets ? job.row_offsets[row] : row * job.a_stride);
    }
    Vecs<kRows> sums = splat<kRows>(0);
    const float* vector = job.vector;
    for (const Segment& segment : job.segments) {
      for_each_vector(segment.depth, [&](int64_t at, int count) BURNISH_LAMBDA {
        const Vec factors = load(vector + at, count);
        BURNISH_UNROLL
        for (int i = 0; i < kRows; ++i) {
          sums.at[i] = hn::MulAdd(load(rows[i] + segment.offset + at, count), factors, sums.at[i]);
        }
      });
      vector += segment.depth;
    }
    BURNISH_UNROLL
    for (int i = 0; i < kRows; ++i) {
      if (first + i < job.rows) job.to[(first + i) * job.to_stride] = sum_of_lanes(sums.at[i]);
    }
  }
}

void sum_rows(const RowSum& shared) {
  // So few rows at a time that memory is read nearly in order.
  constexpr int64_t kRows = 16;
  // A copy, which the compiler knows that no store can change.
  const RowSum job = shared;
  for (int64_t first = 0; first < job.rows; first += kRows) {
    const int64_t last = HWY_MIN(first + kRows, job.rows);
    for_each_group<4>(job.columns, [&]<int N>(int64_t at, int count) BURNISH_LAMBDA {
      Vecs<N> sum = splat<N>(0);
      for (int64_t row = first; row < last; ++row) {
        sum = mul_add(load<N>(job.a + row * job.a_stride + at, count), job.weights[row], sum);
      }
      store(first == 0 ? sum : add(sum, load<N>(job.to + at, count)), job.to + at, count);
    });
  }
}

constexpr MatVec kMatVec = {dot_rows, sum_rows};

}  // namespace
}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

const MatVec& matvec(Isa isa) { return *BURNISH_FOR_ISA(isa, kMatVec); }

}  // namespace burnish
#endif
