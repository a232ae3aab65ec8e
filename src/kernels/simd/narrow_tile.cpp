#include "kernels/simd/narrow_tile.h"

#include <utility>

#include "base/dot_products.h"
#include "kernels/simd/tile_sizes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/narrow_tile.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/dots.h"
#include "kernels/simd/neon_dots.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {
namespace {

constexpr int kWord = sizeof(float);

template <class D, int kRows, int kVectors>
HWY_INLINE void run_tile(NarrowStrip& strip, int64_t first) {
  constexpr int kWidth = kVectors * kLanes;
  const std::byte* rows[kRows];
  Vec sums[kRows * kVectors];
  BURNISH_UNROLL
  for (int row = 0; row < kRows; ++row) {
    rows[row] = strip.rows[first + row];
    BURNISH_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      sums[row * kVectors + v] = as_floats(hn::LoadU(Int32s(), strip.start + v * kLanes));
    }
  }

  const float* b = strip.b;
  for (const Segment& segment : strip.segments) {
    const int64_t end = kWord * (segment.offset + segment.depth);
    int64_t k = kWord * segment.offset;
    do {
      __builtin_prefetch(strip.prefetch, 0, 2);
      strip.prefetch += strip.prefetch_step;
      typename D::Operand weights[kVectors];
      BURNISH_UNROLL
      for (int v = 0; v < kVectors; ++v) weights[v] = D::weights(b + v * kLanes, kWidth);
      b += D::kWeightWords * kWidth;
      BURNISH_UNROLL
      for (int row = 0; row < kRows; ++row) {
        // Not const, or GCC keeps a copy in memory.
        auto inputs = D::inputs(rows[row] + k);
        BURNISH_UNROLL
        for (int v = 0; v < kVectors; ++v) D::add(sums[row * kVectors + v], inputs, weights[v]);
      }
      k += kWord * D::kInputWords;
      // Or GCC works the pointers out again after the loop, which costs more than a short one.
      asm("" : "+r"(k));
    } while (k < end);
  }

  float* to = strip.sums + first * strip.sums_stride;
  BURNISH_UNROLL
  for (int row = 0; row < kRows; ++row, to += strip.sums_stride) {
    BURNISH_UNROLL
    for (int v = 0; v < kVectors; ++v) store(sums[row * kVectors + v], to + v * kLanes);
  }
}

template <class D, int kVectors>
void run_strip(NarrowStrip& shared, int64_t rows) {
  constexpr int kRows = kVectors == 1 ? 6 : D::kRows;
  static_assert(kMaxStripRows % kRows == 0);
  // A copy, which the stores cannot alias.
  NarrowStrip strip = shared;
  int64_t row = 0;
  for (; 2 * (rows - row) > kRows; row += kRows) run_tile<D, kRows, kVectors>(strip, row);
  for (; row < rows; ++row) run_tile<D, 1, kVectors>(strip, row);
  shared.prefetch = strip.prefetch;
}

template <class D, int... kVectors>
constexpr NarrowTiles tiles_of(std::integer_sequence<int, kVectors...>) {
  return {.rows = D::kRows,
          .max_vectors = sizeof...(kVectors),
          .step = D::kInputWords,
          .sums_in_16_bits = D::kSumsIn16Bits,
          .input_offset = D::kInputOffset,
          .strips = {nullptr, &run_strip<D, kVectors + 1>...}};
}

template <class D>
constexpr NarrowTiles kTiles =
    tiles_of<D>(std::make_integer_sequence<int, TileSizes{kLanes, kRegisters}.widest_narrow()>());

const NarrowTiles& choose_tiles([[maybe_unused]] Isa isa, Dot dot) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  if (dot == Dot::kBytes && !has_byte_dot(isa)) return kTiles<QuadDot>;
#endif
#if HWY_TARGET == HWY_AVX3
  if (dot == Dot::kBFloats && has_bf16_dot(isa)) return kTiles<BFloatDot>;
#endif
#if HWY_TARGET == HWY_NEON
  if (dot == Dot::kBytes) return has_byte_dot(isa) ? kTiles<SignedDot> : kTiles<NeonByteDot>;
  if (dot == Dot::kShorts) return kTiles<NeonShortDot>;
  if (dot == Dot::kBFloats && has_bf16_dot(isa)) return kTiles<NeonBFloatDot>;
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
  static constexpr NarrowTiles kNeonOutline = {.max_vectors = kNeonSizes.widest_narrow()};
  if (isa == Isa::kNeon && !HWY_ARCH_ARM) return kNeonOutline;
  return BURNISH_FOR_ISA(isa, choose_tiles)(isa, dot);
}

}  // namespace burnish
#endif
