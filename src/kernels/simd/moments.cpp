#include "kernels/simd/moments.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/moments.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/vecs.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

// A single channel is contiguous, so its vectors run along the rows.
void measure_plane(const float* from, int64_t size, float* mean, float* squares) {
  Vec sum = zero();
  for_each_vector(size, [&](int64_t at, int count)
                            BURNISH_LAMBDA { sum = hn::Add(sum, load(from + at, count)); });
  *mean = sum_of_lanes(sum) / static_cast<float>(size);
  const Vec center = splat(*mean);
  sum = zero();
  for_each_vector(size, [&](int64_t at, int count) BURNISH_LAMBDA {
    const Vec deviation = first_lanes(hn::Sub(load(from + at, count), center), count, zero());
    sum = hn::MulAdd(deviation, deviation, sum);
  });
  *squares = sum_of_lanes(sum);
}

void measure_piece(const ImagePiece& piece, float* means, float* squares) {
  const float* from = piece.from;
  const int64_t columns = piece.columns;
  const int64_t end = piece.rows * columns;
  if (columns == 1) return measure_plane(from, end, means, squares);
  for_each_group<4>(columns, [&]<int N>(int64_t column, int count) BURNISH_LAMBDA {
    Vecs<N> sum = splat<N>(0);
    for (int64_t at = column; at < end; at += columns) sum = add(sum, load<N>(from + at, count));
    const Vecs<N> mean = divide(sum, static_cast<float>(piece.rows));
    sum = splat<N>(0);
    for (int64_t at = column; at < end; at += columns) {
      const Vecs<N> deviation = subtract(load<N>(from + at, count), mean);
      sum = mul_add(deviation, deviation, sum);
    }
    store(mean, means + column, count);
    store(sum, squares + column, count);
  });
}

void normalize_piece(const ImagePiece& piece, const float* means, const float* factors,
                     const float* biases, float* to) {
  const float* from = piece.from;
  const int64_t columns = piece.columns;
  const int64_t end = piece.rows * columns;
  if (columns == 1) {
    const Vec mean = splat(*means);
    const Vec factor = splat(*factors);
    const Vec bias = splat(*biases);
    return for_each_vector(end, [&](int64_t at, int count) BURNISH_LAMBDA {
      store(hn::MulAdd(hn::Sub(load(from + at, count), mean), factor, bias), to + at, count);
    });
  }
  for (int64_t row = 0; row < end; row += columns) {
    for_each_vector(columns, [&](int64_t at, int count) BURNISH_LAMBDA {
      const Vec deviation = hn::Sub(load(from + row + at, count), load(means + at, count));
      store(hn::MulAdd(deviation, load(factors + at, count), load(biases + at, count)),
            to + row + at, count);
    });
  }
}

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

MomentFns moment_fns(Isa isa) {
  return {BURNISH_FOR_ISA(isa, measure_piece), BURNISH_FOR_ISA(isa, normalize_piece)};
}

}  // namespace burnish
#endif
