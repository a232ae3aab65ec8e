#include "kernels/simd/narrow_tile.h"

#include <utility>

#include "base/dot_products.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/narrow_tile.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/dots.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {
namespace {

constexpr int kWord = sizeof(float);

// Rows from `first` on. Any that would come after `last` repeat the one before it.
template <class D, int kRows, int kVectors>
HWY_INLINE void run_tile(NarrowStrip& strip, int64_t first, int64_t last, float* to) {
  constexpr int kWidth = kVectors * kLanes;
  const std::byte* rows[kRows];
  Vec sums[kRows * kVectors];
  BURNISH_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const int64_t index = HWY_MIN(first + row, last - 1);
    rows[row] =
        strip.a + kWord * (strip.row_offsets ? strip.row_offsets[index] : index * strip.a_stride);
    BURNISH_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      sums[row * kVectors + v] = as_floats(hn::LoadU(Int32s(), strip.start + v * kLanes));
    }
  }

  const float* b = strip.b;
  const char* prefetch = strip.prefetch;
  for (const Segment& segment : strip.segments) {
    const int64_t end = kWord * (segment.offset + segment.depth);
    for (int64_t k = kWord * segment.offset; k < end; k += kWord * D::kInputWords) {
      __builtin_prefetch(prefetch, 0, 2);
      prefetch += strip.prefetch_step;
      typename D::Operand weights[kVectors];
      BURNISH_UNROLL
      for (int v = 0; v < kVectors; ++v) weights[v] = D::weights(b + v * kLanes, kWidth);
      b += D::kWeightWords * kWidth;
      BURNISH_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const typename D::Operand inputs = D::inputs(rows[row] + k);
        BURNISH_UNROLL
        for (int v = 0; v < kVectors; ++v) D::add(sums[row * kVectors + v], inputs, weights[v]);
      }
    }
  }
  strip.prefetch = prefetch;

  BURNISH_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    store(sums[i], to + i / kVectors * strip.sums_stride + i % kVectors * kLanes);
  }
}

template <class D, int kVectors>
void run_strip(NarrowStrip& shared, int64_t first, int64_t last) {
  // A copy, which the stores cannot alias.
  NarrowStrip strip = shared;
  float* to = strip.sums;
  int64_t row = first;
  for (; 2 * (last - row) > D::kRows; row += D::kRows, to += D::kRows * strip.sums_stride) {
    run_tile<D, D::kRows, kVectors>(strip, row, last, to);
  }
  for (; row < last; ++row, to += strip.sums_stride) run_tile<D, 1, kVectors>(strip, row, last, to);
  shared.prefetch = strip.prefetch;
}

template <class D, int... kVectors>
constexpr NarrowTiles tiles_of(std::integer_sequence<int, kVectors...>) {
  return {.rows = D::kRows,
          .max_vectors = sizeof...(kVectors),
          .step = D::kInputWords,
          .sums_in_16_bits = D::kWeightWords == 2,
          .strips = {nullptr, &run_strip<D, kVectors + 1>...}};
}

template <class D>
constexpr NarrowTiles kTiles = tiles_of<D>(std::make_integer_sequence<int, kRegisters / 8>());

const NarrowTiles& choose_tiles([[maybe_unused]] Isa isa, Dot dot) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  if (dot == Dot::kBytes && !has_byte_dot(isa)) return kTiles<QuadDot>;
#endif
#if HWY_TARGET == HWY_AVX3
  if (dot == Dot::kBFloats && has_bf16_dot(isa)) return kTiles<BFloatDot>;
#endif
  switch (dot) {
    // clang-format off
    case Dot::kFloats:  break;
    case Dot::kHalves:  return kTiles<HalfDot>;
    case Dot::kBFloats: return kTiles<PortableBFloatDot>;
    case Dot::kShorts:  return kTiles<ShortDot>;
    case Dot::kBytes:   return kTiles<ByteDot>;
      // clang-format on
  }
  return kTiles<FloatDot>;
}

}  // namespace
}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

const NarrowTiles& narrow_tiles(Isa isa, Dot dot) {
  return BURNISH_FOR_ISA(isa, choose_tiles)(isa, dot);
}

}  // namespace burnish
#endif
