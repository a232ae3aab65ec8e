#include "kernels/simd/matvec.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/matvec.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vecs.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {
namespace {

// The rows that are read at once. They lie far apart, since a core fetches several streams from
// memory faster than one.
constexpr int kRows = 8;

void dot_rows(const RowDots& job) {
  const int64_t gap = (job.rows + kRows - 1) / kRows;
  for (int64_t first = 0; first < gap; ++first) {
    const float* rows[kRows];
    BURNISH_UNROLL
    for (int i = 0; i < kRows; ++i) {
      // Past the end, the last row stands in.
      const int64_t row = HWY_MIN(first + i * gap, job.rows - 1);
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
      const int64_t row = first + i * gap;
      if (row < job.rows) job.to[row * job.to_stride] = sum_of_lanes(sums.at[i]);
    }
  }
}

void sum_rows(const RowSum& shared) {
  // A copy, which the compiler knows that no store can change.
  const RowSum job = shared;
  const int64_t gap = (job.rows + kRows - 1) / kRows;
  for (int64_t first = 0; first < gap; ++first) {
    for_each_group<4>(job.columns, [&]<int N>(int64_t at, int count) BURNISH_LAMBDA {
      Vecs<N> sum = splat<N>(0);
      for (int64_t row = first; row < job.rows; row += gap) {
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
