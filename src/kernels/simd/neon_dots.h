// Arm's ways to multiply narrow operands. See dots.h.
//
// Arm multiplies bytes of one sign only, so 128 is taken off each input, by flipping its top bit.
// The sums start at 128 times the weights to make up for it.
//
// The later instructions are written in assembly, so that nothing else in the file can come to need
// them.

#if defined(BURNISH_KERNELS_SIMD_NEON_DOTS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_KERNELS_SIMD_NEON_DOTS_H
#undef BURNISH_KERNELS_SIMD_NEON_DOTS_H
#else
#define BURNISH_KERNELS_SIMD_NEON_DOTS_H
#endif

#include "kernels/simd/dots.h"

#if HWY_TARGET == HWY_NEON
HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

// The widening multiplications take half a register at a time, so each word's first 16 bits go to
// the lower half, and its last 16 to the upper.
struct HalvesApart : PlainDot<1, 4> {
  static HWY_INLINE Operand apart(const Operand& words) {
    constexpr uint8x16_t kOrder = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return {Vec(vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(words.at[0].raw), kOrder)))};
  }
  static HWY_INLINE Operand inputs(const std::byte* a) { return apart(PlainDot::inputs(a)); }
  static HWY_INLINE Operand weights(const float* b, int width) {
    return apart(PlainDot::weights(b, width));
  }
};

struct NeonShortDot : HalvesApart {
  static HWY_INLINE void add(Vec& sum, const Operand& a, const Operand& b) {
    const int16x8_t x = vreinterpretq_s16_f32(a.at[0].raw);
    const int16x8_t w = vreinterpretq_s16_f32(b.at[0].raw);
    const int32x4_t half = vmlal_s16(as_ints(sum).raw, vget_low_s16(x), vget_low_s16(w));
    sum = as_floats(IntVec(vmlal_high_s16(half, x, w)));
  }
};

// For cores without the dot product, such as the Cortex-A53 and A72.
struct NeonByteDot : HalvesApart {
  static constexpr int kInputOffset = 128;

  static HWY_INLINE Operand inputs(const std::byte* a) {
    const IntVec top_bits = splat_int(static_cast<int32_t>(0x80808080));
    return {as_floats(hn::Xor(as_ints(HalvesApart::inputs(a).at[0]), top_bits))};
  }
  static HWY_INLINE void add(Vec& sum, const Operand& a, const Operand& b) {
    const int8x16_t x = vreinterpretq_s8_f32(a.at[0].raw);
    const int8x16_t w = vreinterpretq_s8_f32(b.at[0].raw);
    const int32x4_t half = vpadalq_s16(as_ints(sum).raw, vmull_s8(vget_low_s8(x), vget_low_s8(w)));
    sum = as_floats(IntVec(vpadalq_s16(half, vmull_high_s8(x, w))));
  }
};

// SDOT, by lane. Two words of A share one load and one flip.
struct SignedDot : PlainDot<2, 4> {
  static constexpr int kInputOffset = 128;

  static HWY_INLINE uint8x8_t inputs(const std::byte* a) {
    return veor_u8(vld1_u8(reinterpret_cast<const uint8_t*>(a)), vdup_n_u8(kInputOffset));
  }
  static HWY_INLINE void add(Vec& sum, uint8x8_t a, const Operand& b) {
    asm(".arch armv8.2-a+dotprod\n\t"
        "sdot %0.4s, %2.16b, %1.4b[0]\n\t"
        "sdot %0.4s, %3.16b, %1.4b[1]"
        : "+&w"(sum.raw)
        : "w"(a), "w"(b.at[0].raw), "w"(b.at[1].raw));
  }
};

struct NeonBFloatDot : PlainDot<1, 6> {
  static HWY_INLINE void add(Vec& sum, const Operand& a, const Operand& b) {
    asm(".arch armv8.2-a+bf16\n\t"
        "bfdot %0.4s, %1.8h, %2.8h"
        : "+w"(sum.raw)
        : "w"(a.at[0].raw), "w"(b.at[0].raw));
  }
};

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
