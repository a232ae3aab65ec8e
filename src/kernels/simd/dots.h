// The ways to multiply narrow operands. Both come in 32-bit words, which travel in float vectors
// whatever they hold. Each special instruction has a portable twin that gives the same sums.
//
// A dot describes one step of depth: kInputWords of a row of A meet kWeightWords of a column of B.

#if defined(BURNISH_KERNELS_SIMD_DOTS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_KERNELS_SIMD_DOTS_H
#undef BURNISH_KERNELS_SIMD_DOTS_H
#else
#define BURNISH_KERNELS_SIMD_DOTS_H
#endif

#include "ir/elements.h"
#include "kernels/simd/levels.h"
#include "kernels/simd/sums.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

// Operands that are used as they lie in memory.
template <int kWords, int kTallest>
struct PlainDot {
  static constexpr int kInputWords = kWords;
  static constexpr int kWeightWords = kWords;
  static constexpr int kRows = kTallest;
  // What the dot takes off each input, and whether it needs weights that pass sums_fit_16_bits().
  static constexpr int kInputOffset = 0;
  static constexpr bool kSumsIn16Bits = false;
  using Operand = Vecs<kWords>;

  static HWY_INLINE Operand inputs(const std::byte* a) {
    Operand x;
    BURNISH_UNROLL
    for (int i = 0; i < kWords; ++i) {
      float word = 0;
      std::memcpy(&word, a + i * sizeof word, sizeof word);
      x.at[i] = splat(word);
    }
    return x;
  }

  static HWY_INLINE Operand weights(const float* b, int width) {
    Operand w;
    BURNISH_UNROLL
    for (int i = 0; i < kWords; ++i) w.at[i] = load(b + i * width);
    return w;
  }
};

struct FloatDot : PlainDot<1, 6> {
  static HWY_INLINE void add(Vec& sum, const Operand& a, const Operand& b) {
    accumulate(sum, a.at[0], b.at[0]);
  }
};

// For weights that are widened on the way: two products of floats.
struct TwoFloatsDot : PlainDot<2, 4> {
  static HWY_INLINE void add(Vec& sum, const Operand& a, const Operand& b) {
    accumulate(sum, a.at[0], b.at[0]);
    accumulate(sum, a.at[1], b.at[1]);
  }
};

// Float inputs. A vector of words holds the float16 weights of one input and then of the next.
struct HalfDot : TwoFloatsDot {
  static constexpr int kWeightWords = 1;

  static HWY_INLINE Vec widen(const float* words, int half) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
    const auto* halves = reinterpret_cast<const hwy::float16_t*>(words);
    const hn::Rebind<hwy::float16_t, Floats> tag;
    return hn::PromoteTo(Floats(), hn::LoadU(tag, halves + half * kLanes));
#else
    // Without instructions for it, Highway loses infinities.
    Float16 halves[2 * kLanes];
    std::memcpy(static_cast<void*>(halves), words, sizeof halves);
    float lanes[kLanes];
    for (int i = 0; i < kLanes; ++i) lanes[i] = static_cast<float>(halves[half * kLanes + i]);
    return load(lanes);
#endif
  }

  static HWY_INLINE Operand weights(const float* b, int /*width*/) {
    return {widen(b, 0), widen(b, 1)};
  }
};

// A bfloat16 is the upper half of a float.
struct PortableBFloatDot : TwoFloatsDot {
  static constexpr int kInputWords = 1;
  static constexpr int kWeightWords = 1;

  static HWY_INLINE Operand unpack(Vec words) {
    return {as_floats(hn::ShiftLeft<16>(as_ints(words))),
            as_floats(hn::And(as_ints(words), splat_int(~0xffff)))};
  }
  static HWY_INLINE Operand inputs(const std::byte* a) { return unpack(FloatDot::inputs(a).at[0]); }
  static HWY_INLINE Operand weights(const float* b, int /*width*/) { return unpack(load(b)); }
};

// sum += the products of each kBits of a word. Those of A are never negative.
template <int kBits, int kShift = 0>
HWY_INLINE void add_fields(Vec& sum, Vec a, Vec b) {
  const IntVec x = hn::And(hn::ShiftRight<kShift>(as_ints(a)), splat_int((1 << kBits) - 1));
  const IntVec w = hn::ShiftRight<32 - kBits>(hn::ShiftLeft<32 - kBits - kShift>(as_ints(b)));
  sum = as_floats(hn::Add(as_ints(sum), hn::Mul(x, w)));
  if constexpr (kShift + kBits < 32) add_fields<kBits, kShift + kBits>(sum, a, b);
}

// 16-bit integers: exact for any weights, also those that their zero point takes beyond a byte.
struct ShortDot : PlainDot<1, 6> {
  static HWY_INLINE void add(Vec& sum, const Operand& a, const Operand& b) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    Vec pairs;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(pairs.raw)
        : "v"(a.at[0].raw), "v"(b.at[0].raw));
#else
    add_fields<16>(sum, a.at[0], b.at[0]);
#endif
  }
};

// Unsigned bytes of A times signed bytes of B.
struct ByteDot : PlainDot<1, 6> {
  static HWY_INLINE void add(Vec& sum, const Operand& a, const Operand& b) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.at[0].raw), "v"(b.at[0].raw));
#elif HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.at[0].raw), "x"(b.at[0].raw));
#else
    add_fields<8>(sum, a.at[0], b.at[0]);
#endif
  }
};

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
// The same without VNNI, for the weights that kernels/byte_weights.h describes. Adding four
// products in 16 bits takes three multiplying instructions for two words, where adding two would
// take four.
struct QuadDot : PlainDot<2, kRegisters == 32 ? 4 : 3> {
  static constexpr bool kSumsIn16Bits = true;

  static HWY_INLINE void add(Vec& sum, const Operand& a, const Operand& b) {
    Vec first;
    Vec second;
    asm("vpmaddubsw %4, %3, %1\n\t"
        "vpmaddubsw %6, %5, %2\n\t"
        "vpaddw %2, %1, %1\n\t"
        "vpmaddwd %7, %1, %1\n\t"
        "vpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(first.raw), "=&v"(second.raw)
        : "v"(a.at[0].raw), "v"(b.at[0].raw), "v"(a.at[1].raw), "v"(b.at[1].raw),
          "v"(splat_int(0x00010001).raw));
  }
};
#endif

#if HWY_TARGET == HWY_AVX3
struct BFloatDot : PlainDot<1, 6> {
  static HWY_INLINE void add(Vec& sum, const Operand& a, const Operand& b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.at[0].raw), "v"(b.at[0].raw));
  }
};
#endif

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
