#include "kernels/simd/depthwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/sums.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {
namespace {

// Where a tile is. `first` is the input column under its first tap, and may be in the padding.
struct Place {
  int64_t first;
  int64_t channel;
  int count;  // Of channels.
};

// For a known kernel width and stride: each input is loaded once and serves every sum that it is
// in.
template <int kWidth, int kStride>
struct Sliding {
  template <bool kInside, int kTile>
  static HWY_INLINE void add_row(const DepthwiseRow& row, const Place& place, const float* input,
                                 const float* weights, Vec (&sums)[kTile]) {
    Vec taps[kWidth];
    BURNISH_UNROLL
    for (int tap = 0; tap < kWidth; ++tap) taps[tap] = load(weights + tap * kLanes);
    int64_t offset = place.first * row.input_stride;
    BURNISH_UNROLL
    for (int i = 0; i < (kTile - 1) * kStride + kWidth; ++i, offset += row.input_stride) {
      if (!kInside && static_cast<uint64_t>(place.first + i) >= row.x.input) continue;
      const Vec value = load(input + offset, place.count);
      BURNISH_UNROLL
      for (int out = 0; out < kTile; ++out) {
        const int tap = i - out * kStride;
        if (tap >= 0 && tap < kWidth) accumulate(sums[out], value, taps[tap]);
      }
    }
  }
};

struct AnyWindow {
  template <bool kInside, int kTile>
  static HWY_INLINE void add_row(const DepthwiseRow& row, const Place& place, const float* input,
                                 const float* weights, Vec (&sums)[kTile]) {
    for (int64_t tap = 0; tap < row.x.kernel; ++tap) {
      const Vec weight = load(weights + tap * kLanes);
      BURNISH_UNROLL
      for (int out = 0; out < kTile; ++out) {
        const int64_t column = place.first + out * row.x.stride + tap * row.x.dilation;
        if (!kInside && static_cast<uint64_t>(column) >= row.x.input) continue;
        const Vec value = load(input + column * row.input_stride, place.count);
        sums[out] = hn::MulAdd(value, weight, sums[out]);
      }
    }
  }
};

// The first `outputs` positions of a tile that starts at position `x`.
template <class Taps, int kTile, bool kInside>
HWY_INLINE void run_tile(const DepthwiseRow& row, const Place& place, int64_t x, int outputs) {
  Vec sums[kTile];
  const Vec bias = row.bias ? load(row.bias + place.channel, place.count) : zero();
  BURNISH_UNROLL
  for (Vec& sum : sums) sum = bias;

  for (int64_t y = 0; y < row.rows; ++y) {
    Taps::template add_row<kInside>(
        row, place, row.inputs[y] + place.channel,
        row.weights + place.channel * row.taps + y * row.x.kernel * kLanes, sums);
  }

  const int64_t start = x * row.output_stride + place.channel;
  if (row.residual) {
    BURNISH_UNROLL
    for (int out = 0; out < kTile; ++out) {
      if (!kInside && out >= outputs) break;
      sums[out] =
          hn::Add(sums[out], load(row.residual + start + out * row.output_stride, place.count));
    }
  }
  clip_all(*row.finish, sums);
  BURNISH_UNROLL
  for (int out = 0; out < kTile; ++out) {
    if (!kInside && out >= outputs) break;
    store(sums[out], row.output + start + out * row.output_stride, place.count);
  }
}

template <class Taps, int kTile>
void run_row(const DepthwiseRow& shared) {
  // A copy, which the stores cannot alias.
  const DepthwiseRow row = shared;
  const int64_t whole = row.channels / kLanes * kLanes;
  const int64_t reach = (kTile - 1) * row.x.stride + (row.x.kernel - 1) * row.x.dilation;
  for (int64_t x = 0; x < row.x.output; x += kTile) {
    const int outputs = HWY_MIN(kTile, row.x.output - x);
    const int64_t first = x * row.x.stride - row.x.pad_begin;
    if (outputs == kTile && first >= 0 && first + reach < row.x.input) {
      for (int64_t channel = 0; channel < whole; channel += kLanes) {
        run_tile<Taps, kTile, true>(row, {first, channel, kLanes}, x, outputs);
      }
    } else {
      for (int64_t channel = 0; channel < whole; channel += kLanes) {
        run_tile<Taps, kTile, false>(row, {first, channel, kLanes}, x, outputs);
      }
    }
    if (whole < row.channels) {
      const Place tail = {first, whole, static_cast<int>(row.channels - whole)};
      run_tile<AnyWindow, kTile, false>(row, tail, x, outputs);
    }
    if (row.finish->afterwards) {
      float* done = row.output + x * row.output_stride;
      row.finish->afterwards(row.finish->activation, done, done, outputs, row.channels,
                             row.output_stride);
    }
  }
}

template <int kTile>
DepthwiseFn choose_for_tile(const WindowAxis& x) {
  if (x.dilation == 1 && x.stride <= 2) {
    const bool unit = x.stride == 1;
    if (x.kernel == 3) return unit ? run_row<Sliding<3, 1>, kTile> : run_row<Sliding<3, 2>, kTile>;
    if (x.kernel == 5) return unit ? run_row<Sliding<5, 1>, kTile> : run_row<Sliding<5, 2>, kTile>;
    if (x.kernel == 7 && unit) return run_row<Sliding<7, 1>, kTile>;
  }
  return run_row<AnyWindow, kTile>;
}

DepthwiseFn choose(const WindowAxis& x, int tile) {
  return tile == kDepthwiseTiles[0] ? choose_for_tile<kDepthwiseTiles[0]>(x)
                                    : choose_for_tile<kDepthwiseTiles[1]>(x);
}

}  // namespace
}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

DepthwiseFn depthwise_fn(Isa isa, const WindowAxis& x, int tile) {
  return BURNISH_FOR_ISA(isa, choose)(x, tile);
}

}  // namespace burnish
#endif
