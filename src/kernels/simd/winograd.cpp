#include "kernels/simd/winograd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/winograd.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/sums.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {
namespace {

// scale * x + y
HWY_INLINE Vec scaled_sum(float scale, Vec x, Vec y) { return hn::MulAdd(splat(scale), x, y); }

// A filter's polynomial at `point` and at its negative, divided by `norm`.
HWY_INLINE void evaluate_pair(const Vec (&g)[3], double point, double norm, Vec* pair) {
  const Vec even = scaled_sum(point * point / norm, g[2], hn::Mul(splat(1 / norm), g[0]));
  pair[0] = scaled_sum(point / norm, g[1], even);
  pair[1] = scaled_sum(-point / norm, g[1], even);
}

// The transforms along one axis. They evaluate and interpolate polynomials at 0, at pairs of
// opposite points, and at infinity.
template <int kOutputs>
struct Axis;

template <>
struct Axis<2> {
  static HWY_INLINE void filter(const Vec (&g)[3], Vec (&u)[4]) {
    u[0] = hn::Neg(g[0]);
    evaluate_pair(g, 1, 2, u + 1);
    u[3] = g[2];
  }
  static HWY_INLINE void input(const Vec (&d)[4], Vec (&v)[4]) {
    v[0] = hn::Sub(d[2], d[0]);
    v[1] = hn::Add(d[2], d[1]);
    v[2] = hn::Sub(d[2], d[1]);
    v[3] = hn::Sub(d[3], d[1]);
  }
  static HWY_INLINE void output(const Vec (&m)[4], Vec (&y)[2]) {
    y[0] = hn::Add(m[0], hn::Add(m[1], m[2]));
    y[1] = hn::Add(m[3], hn::Sub(m[1], m[2]));
  }
};

template <>
struct Axis<4> {
  // Nearly each other's reciprocals, which rounds better than the textbook's 1 and 2.
  static constexpr double kA = 0.625;
  static constexpr double kB = 1.5;
  static constexpr double kAA = kA * kA;
  static constexpr double kBB = kB * kB;

  static HWY_INLINE void filter(const Vec (&g)[3], Vec (&u)[6]) {
    u[0] = hn::Mul(splat(1 / (kAA * kBB)), g[0]);
    evaluate_pair(g, kA, 2 * kAA * (kAA - kBB), u + 1);
    evaluate_pair(g, kB, 2 * kBB * (kBB - kAA), u + 3);
    u[5] = g[2];
  }
  static HWY_INLINE void input(const Vec (&d)[6], Vec (&v)[6]) {
    const Vec even_a = scaled_sum(-kBB, d[2], d[4]);
    const Vec odd_a = scaled_sum(-kBB, d[1], d[3]);
    const Vec even_b = scaled_sum(-kAA, d[2], d[4]);
    const Vec odd_b = scaled_sum(-kAA, d[1], d[3]);
    v[0] = scaled_sum(kAA * kBB, d[0], scaled_sum(-kAA, d[2], even_a));
    v[1] = scaled_sum(kA, odd_a, even_a);
    v[2] = hn::NegMulAdd(splat(kA), odd_a, even_a);
    v[3] = scaled_sum(kB, odd_b, even_b);
    v[4] = hn::NegMulAdd(splat(kB), odd_b, even_b);
    v[5] = scaled_sum(-kAA, odd_a, scaled_sum(-kBB, d[3], d[5]));
  }
  static HWY_INLINE void output(const Vec (&m)[6], Vec (&y)[4]) {
    const Vec even_a = hn::Add(m[1], m[2]);
    const Vec odd_a = hn::Sub(m[1], m[2]);
    const Vec even_b = hn::Add(m[3], m[4]);
    const Vec odd_b = hn::Sub(m[3], m[4]);
    y[0] = hn::Add(m[0], hn::Add(even_a, even_b));
    y[1] = scaled_sum(kA, odd_a, hn::Mul(splat(kB), odd_b));
    y[2] = scaled_sum(kAA, even_a, hn::Mul(splat(kBB), even_b));
    y[3] = scaled_sum(kA * kAA, odd_a, scaled_sum(kB * kBB, odd_b, m[5]));
  }
};

// Applies `kAlong` down the columns and then along the rows of a square. read(index) gives its
// elements, and write(row, values) takes the result.
template <int kFrom, int kTo, void (*kAlong)(const Vec (&)[kFrom], Vec (&)[kTo]), class Read,
          class Write>
HWY_INLINE void transform_square(const Read& read, const Write& write) {
  Vec middle[kTo][kFrom];
  for (int column = 0; column < kFrom; ++column) {
    Vec from[kFrom];
    Vec to[kTo];
    BURNISH_UNROLL
    for (int row = 0; row < kFrom; ++row) from[row] = read(row * kFrom + column);
    kAlong(from, to);
    BURNISH_UNROLL
    for (int row = 0; row < kTo; ++row) middle[row][column] = to[row];
  }
  for (int row = 0; row < kTo; ++row) {
    Vec to[kTo];
    kAlong(middle[row], to);
    write(row, to);
  }
}

template <int kSide>
HWY_INLINE void store_points(const Vec (&row)[kSide], float* points, int64_t stride, int count) {
  BURNISH_UNROLL
  for (int i = 0; i < kSide; ++i) store(row[i], points + i * stride, count);
}

template <int kOutputs>
void transform_filter(const float* taps, int64_t tap_stride, float* points, int64_t point_stride,
                      int64_t size) {
  constexpr int kSide = kOutputs + 2;
  for_each_vector(size, [&](int64_t at, int count) BURNISH_LAMBDA {
    transform_square<3, kSide, Axis<kOutputs>::filter>(
        [&](int tap) BURNISH_LAMBDA { return load(taps + tap * tap_stride + at, count); },
        [&](int row, const Vec(&values)[kSide]) BURNISH_LAMBDA {
          store_points(values, points + row * kSide * point_stride + at, point_stride, count);
        });
  });
}

template <int kOutputs>
void transform_input(const float* const* pixels, float* points, int64_t point_stride,
                     int64_t channels) {
  constexpr int kSide = kOutputs + 2;
  for_each_vector(channels, [&](int64_t at, int count) BURNISH_LAMBDA {
    transform_square<kSide, kSide, Axis<kOutputs>::input>(
        [&](int pixel) BURNISH_LAMBDA { return load(pixels[pixel] + at, count); },
        [&](int row, const Vec(&values)[kSide]) BURNISH_LAMBDA {
          store_points(values, points + row * kSide * point_stride + at, point_stride, count);
        });
  });
}

template <int kOutputs>
HWY_INLINE void finish_row(const WinogradTransforms::Output& tile, Vec (&values)[kOutputs],
                           int64_t row, int64_t at, int count) {
  const int64_t start = row * tile.row_stride + at;
  const Vec bias = tile.bias ? load(tile.bias + at, count) : zero();
  BURNISH_UNROLL
  for (int i = 0; i < kOutputs; ++i) {
    values[i] = hn::Add(values[i], bias);
    if (tile.residual && i < tile.columns) {
      values[i] = hn::Add(values[i], load(tile.residual + start + i * tile.channels, count));
    }
  }
  clip_all(*tile.finish, values);
  BURNISH_UNROLL
  for (int i = 0; i < kOutputs; ++i) {
    if (i < tile.columns) store(values[i], tile.output + start + i * tile.channels, count);
  }
}

template <int kOutputs>
void transform_output(const WinogradTransforms::Output& shared) {
  // A copy, which the stores cannot alias.
  const WinogradTransforms::Output tile = shared;
  for_each_vector(tile.channels, [&](int64_t at, int count) BURNISH_LAMBDA {
    transform_square<kOutputs + 2, kOutputs, Axis<kOutputs>::output>(
        [&](int point)
            BURNISH_LAMBDA { return load(tile.points + point * tile.point_stride + at, count); },
        [&](int row, Vec(&values)[kOutputs]) BURNISH_LAMBDA {
          if (row < tile.rows) finish_row(tile, values, row, at, count);
        });
  });
  if (tile.finish->afterwards) {
    tile.finish->afterwards(tile.finish->activation, tile.output, tile.output, tile.rows,
                            tile.columns * tile.channels, tile.row_stride);
  }
}

constexpr WinogradTransforms kTransforms[] = {
    {transform_filter<2>, transform_input<2>, transform_output<2>},
    {transform_filter<4>, transform_input<4>, transform_output<4>},
};

}  // namespace
}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

const WinogradTransforms& winograd_transforms(Isa isa, int m) {
  return (*BURNISH_FOR_ISA(isa, kTransforms))[m == 4 ? 1 : 0];
}

}  // namespace burnish
#endif
