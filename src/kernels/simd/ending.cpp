#include "kernels/simd/ending.h"

#include <array>
#include <cmath>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/ending.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/levels.h"
#include "kernels/simd/sums.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {
namespace {

// Calls body.template operator()<N>(row, column, count) over a block, down each group of columns
// in turn: what depends on the column alone then stays in registers.
template <class Body>
HWY_INLINE void for_each_in_block(int64_t rows, int64_t columns, const Body& body) {
  for_each_group<4>(columns, [&]<int N>(int64_t column, int count) BURNISH_LAMBDA {
    for (int64_t row = 0; row < rows; ++row) body.template operator()<N>(row, column, count);
  });
}

template <int N>
HWY_INLINE Vecs<N> to_floats(Vecs<N> integers) {
  BURNISH_UNROLL
  for (Vec& x : integers.at) x = hn::ConvertTo(Floats(), as_ints(x));
  return integers;
}

// All that comes before the activation.
template <int N>
HWY_INLINE Vecs<N> total(const Ending& e, int64_t row, int64_t column, int count) {
  Vecs<N> x = load<N>(e.sums + row * e.sums_stride + column, count);
  if (e.row_levels) {
    const Levels levels = e.row_levels[row];
    BURNISH_UNROLL
    for (int i = 0; i < N; ++i) {
      const IntVec weights = hn::LoadU(Int32s(), e.weight_sums + column + i * kLanes);
      x.at[i] = as_floats(hn::Sub(as_ints(x.at[i]), hn::Mul(weights, splat_int(levels.zero))));
    }
    x = multiply(to_floats(x), levels.scale);
  } else if (e.scales) {
    x = to_floats(x);
  }
  if (e.scales) {
    Vecs<N> scales = load<N>(e.scales + column, count);
    x = e.bias ? mul_add(x, scales, load<N>(e.bias + column, count)) : multiply(x, scales);
  } else if (e.bias) {
    x = add(x, load<N>(e.bias + column, count));
  }
  const int64_t at = row * e.stride + column;
  if (e.residual) x = add(x, load<N>(e.residual + at, count));
  if (e.residual_bytes) {
    const auto [scale, zero] = e.residual_levels;
    x = add(x, load_levels<N>(e.residual_bytes + at, count, scale, zero));
  }
  return x;
}

// Clips the totals if that is the activation, and stores them.
void write_totals(const Ending& shared) {
  // Copies, which the stores cannot alias.
  const Ending e = shared;
  const Finish finish = *e.finish;
  if (e.dtype == DType::kUint8) {
    const auto [scale, zero] = e.levels;
    const Rounder rounder =
        finish.clips ? Rounder(scale, zero, finish.activation.alpha, finish.activation.beta)
                     : Rounder(scale, zero);
    return for_each_in_block(
        e.rows, e.columns, [&]<int N>(int64_t row, int64_t column, int count) BURNISH_LAMBDA {
          rounder.store(total<N>(e, row, column, count),
                        static_cast<uint8_t*>(e.output) + row * e.stride + column, count);
        });
  }
  for_each_in_block(e.rows, e.columns,
                    [&]<int N>(int64_t row, int64_t column, int count) BURNISH_LAMBDA {
                      Vecs<N> x = total<N>(e, row, column, count);
                      clip_all(finish, x.at);
                      const int64_t at = row * e.stride + column;
                      if (e.dtype == DType::kFloat32) {
                        store(x, static_cast<float*>(e.output) + at, count);
                      } else {
                        store_bfloats(x, static_cast<uint16_t*>(e.output) + at, count);
                      }
                    });
}

void end(const Ending& shared) {
  if (!shared.finish->afterwards) return write_totals(shared);
  const Ending e = shared;
  for_each_in_block(
      e.rows, e.columns, [&]<int N>(int64_t row, int64_t column, int count) BURNISH_LAMBDA {
        store(total<N>(e, row, column, count), e.sums + row * e.sums_stride + column, count);
      });
  e.finish->afterwards(e.finish->activation, e.sums, e.sums, e.rows, e.columns, e.sums_stride);
  write_totals({.rows = e.rows,
                .columns = e.columns,
                .sums = e.sums,
                .sums_stride = e.sums_stride,
                .finish = e.finish,
                .output = e.output,
                .dtype = e.dtype,
                .levels = e.levels,
                .stride = e.stride});
}

// Calls body.template operator()<N>(from, to, count) along each row.
template <class From, class To, class Body>
HWY_INLINE void convert(Conversion c, const Body& body) {
  if (c.from_stride == c.columns && c.to_stride == c.columns) {
    c.columns *= std::exchange(c.rows, 1);
  }
  for (int64_t row = 0; row < c.rows; ++row) {
    const From* from = static_cast<const From*>(c.from) + row * c.from_stride;
    To* to = static_cast<To*>(c.to) + row * c.to_stride;
    for_each_group<4>(c.columns, [&]<int N>(int64_t at, int count) BURNISH_LAMBDA {
      body.template operator()<N>(from + at, to + at, count);
    });
  }
}

void bytes_to_floats(const Conversion& rows, Levels levels) {
  convert<uint8_t, float>(
      rows, [&]<int N>(const uint8_t* from, float* to, int count) BURNISH_LAMBDA {
        store(load_levels<N>(from, count, levels.scale, levels.zero), to, count);
      });
}

void bytes_to_shorts(const Conversion& rows) {
  convert<uint8_t, uint16_t>(
      rows, [&]<int N>(const uint8_t* from, uint16_t* to, int count) BURNISH_LAMBDA {
        Vecs<N> x;
        BURNISH_UNROLL
        for (int i = 0; i < N; ++i) x.at[i] = as_floats(load_narrow(from + i * kLanes, count));
        store_narrow(x, to, count);
      });
}

template <class T>
void spread_colours(const uint8_t* from, void* target, int64_t pixels) {
  T* to = static_cast<T*>(target);
  int64_t pixel = 0;
#if HWY_TARGET != HWY_SCALAR
  // Each shuffle takes its pixels from one load of 16 bytes. A place of 128 gives zero.
  const hn::Full128<uint8_t> bytes;
  constexpr int kPixels = 4 / sizeof(T);
  constexpr auto kPlaces = [] {
    std::array<uint8_t, 16> places = {};
    places.fill(128);
    for (int i = 0; i < 3 * kPixels; ++i) places[(i + i / 3) * sizeof(T)] = i;
    return places;
  }();
  const auto places = hn::LoadU(bytes, kPlaces.data());
  for (; 3 * pixel + 16 <= 3 * pixels; pixel += kPixels) {
    hn::StoreU(hn::TableLookupBytesOr0(hn::LoadU(bytes, from + 3 * pixel), places), bytes,
               reinterpret_cast<uint8_t*>(to + 4 * pixel));
  }
#endif
  for (; pixel < pixels; ++pixel) {
    for (int i = 0; i < 4; ++i) to[4 * pixel + i] = i < 3 ? from[3 * pixel + i] : 0;
  }
}

void gated_to_bytes(const Conversion& shared, const float* gates, Levels levels) {
  const Conversion c = shared;
  const Rounder rounder(levels.scale, levels.zero);
  for (int64_t row = 0; row < c.rows; ++row) {
    const float* from = static_cast<const float*>(c.from) + row * c.from_stride;
    uint8_t* to = static_cast<uint8_t*>(c.to) + row * c.to_stride;
    for_each_group<4>(c.columns, [&]<int N>(int64_t at, int count) BURNISH_LAMBDA {
      rounder.store(multiply(load<N>(from + at, count), load<N>(gates + at, count)), to + at,
                    count);
    });
  }
}

// A row, times its factors if it has any.
struct ScaledRow {
  template <int N>
  HWY_INLINE Vecs<N> at(int64_t column, int count) const {
    Vecs<N> x = load<N>(data + column, count);
    return factors ? multiply(x, load<N>(factors + column, count)) : x;
  }

  const float* data;
  const float* factors;
};

HWY_INLINE Levels levels_of(ScaledRow row, int64_t size) {
  // Lanes past the end read as zero, which every range holds anyway.
  Vecs<4> low = splat<4>(0);
  Vecs<4> high = low;
  Vecs<4> poison = low;
  for_each_group<4>(size, [&]<int N>(int64_t at, int count) BURNISH_LAMBDA {
    Vecs<N> x = row.at<N>(at, count);
    BURNISH_UNROLL
    for (int i = 0; i < N; ++i) {
      low.at[i] = hn::Min(low.at[i], x.at[i]);
      high.at[i] = hn::Max(high.at[i], x.at[i]);
      poison.at[i] = hn::MulAdd(x.at[i], zero(), poison.at[i]);
    }
  });
  BURNISH_UNROLL
  for (int i = 1; i < 4; ++i) {
    low.at[0] = hn::Min(low.at[0], low.at[i]);
    high.at[0] = hn::Max(high.at[0], high.at[i]);
    poison.at[0] = hn::Add(poison.at[0], poison.at[i]);
  }
  const float lowest = hn::GetLane(hn::MinOfLanes(Floats(), low.at[0]));
  const float step = (hn::GetLane(hn::MaxOfLanes(Floats(), high.at[0])) - lowest) / UINT8_MAX;
  if (!std::isfinite(step + sum_of_lanes(poison.at[0]))) return {NAN, 0};
  // A smaller step would have no inverse.
  const float scale = std::isnormal(step) ? step : 1;
  return {scale, static_cast<int32_t>(std::nearbyint(-lowest / scale))};
}

template <class T>
void round_rows(const Conversion& shared, const float* factors, Levels* levels) {
  const Conversion c = shared;
  // A few ranges at a time, so that their divisions overlap.
  constexpr int64_t kBatch = 4;
  const auto* from = static_cast<const float*>(c.from);
  for (int64_t first = 0; first < c.rows; first += kBatch) {
    const int64_t last = HWY_MIN(c.rows, first + kBatch);
    for (int64_t row = first; row < last; ++row) {
      levels[row] = levels_of({from + row * c.from_stride, factors}, c.columns);
    }
    for (int64_t row = first; row < last; ++row) {
      const Rounder rounder(levels[row].scale, levels[row].zero);
      const ScaledRow source = {from + row * c.from_stride, factors};
      for_each_group<4>(c.columns, [&]<int N>(int64_t at, int count) BURNISH_LAMBDA {
        rounder.store(source.at<N>(at, count), static_cast<T*>(c.to) + row * c.to_stride + at,
                      count);
      });
    }
  }
}

constexpr Endings kEndings = {end,
                              bytes_to_floats,
                              bytes_to_shorts,
                              spread_colours<uint8_t>,
                              spread_colours<uint16_t>,
                              gated_to_bytes,
                              round_rows<uint8_t>,
                              round_rows<uint16_t>};

}  // namespace
}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

const Endings& endings(Isa isa) { return *BURNISH_FOR_ISA(isa, kEndings); }

}  // namespace burnish
#endif
