// Loading and storing floats as narrower numbers.

#if defined(BURNISH_KERNELS_SIMD_LEVELS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_KERNELS_SIMD_LEVELS_H
#undef BURNISH_KERNELS_SIMD_LEVELS_H
#else
#define BURNISH_KERNELS_SIMD_LEVELS_H
#endif

#include <bit>

#include "kernels/simd/vecs.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

using Int32s = hn::RebindToSigned<Floats>;
using IntVec = hn::Vec<Int32s>;

HWY_INLINE IntVec splat_int(int32_t value) { return hn::Set(Int32s(), value); }
// These keep the bits.
HWY_INLINE IntVec as_ints(Vec x) { return hn::BitCast(Int32s(), x); }
HWY_INLINE Vec as_floats(IntVec x) { return hn::BitCast(Floats(), x); }

// Unsigned numbers of 8 or 16 bits, one for each lane.
template <class T>
HWY_INLINE IntVec load_narrow(const T* from, int count) {
  const hn::Rebind<T, Floats> tag;
  if (count == kLanes) return hn::PromoteTo(Int32s(), hn::LoadU(tag, from));
  T lanes[kLanes] = {};
  std::memcpy(lanes, from, count * sizeof(T));
  return hn::PromoteTo(Int32s(), hn::LoadU(tag, lanes));
}

// `x` holds integers that fit a T.
template <class T, int N>
HWY_INLINE void store_narrow(const Vecs<N>& x, T* to, int count) {
#if HWY_TARGET == HWY_AVX2
  if constexpr (N == 4 && sizeof(T) == 1) {
    const __m256i low = _mm256_packs_epi32(as_ints(x.at[0]).raw, as_ints(x.at[1]).raw);
    const __m256i high = _mm256_packs_epi32(as_ints(x.at[2]).raw, as_ints(x.at[3]).raw);
    // Packing works on each half of a register apart.
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    return _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                               _mm256_permutevar8x32_epi32(_mm256_packus_epi16(low, high), order));
  }
  if (N == 1 && sizeof(T) == 1 && count == kLanes) {
    const __m256i all = as_ints(x.at[0]).raw;
    const __m128i shorts =
        _mm_packs_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
    return _mm_storeu_si64(to, _mm_packus_epi16(shorts, shorts));
  }
#endif
  const hn::Rebind<T, Floats> tag;
  BURNISH_UNROLL
  for (int i = 0; i < N; ++i) {
    const auto narrow = hn::DemoteTo(tag, as_ints(x.at[i]));
    if (count == kLanes) {
      hn::StoreU(narrow, tag, to + i * kLanes);
    } else {
      T lanes[kLanes];
      hn::StoreU(narrow, tag, lanes);
      std::memcpy(to, lanes, count * sizeof(T));
    }
  }
}

// (level - zero) * scale, for N adjacent vectors.
template <int N>
HWY_INLINE Vecs<N> load_levels(const uint8_t* from, int count, float scale, int32_t zero) {
  Vecs<N> x;
  BURNISH_UNROLL
  for (int i = 0; i < N; ++i) {
    const IntVec level = load_narrow(from + i * kLanes, count);
    x.at[i] = hn::ConvertTo(Floats(), hn::Sub(level, splat_int(zero)));
  }
  return multiply(x, scale);
}

// Rounds floats to bytes, as QuantizeLinear does but by multiplying. A NaN gives the lowest level.
class Rounder {
 public:
  // Also clips to [low, high], at no cost.
  HWY_INLINE Rounder(float scale, int32_t zero, float low = -kInfinity, float high = kInfinity)
      : inverse_(1 / scale), shift_(zero - std::bit_cast<int32_t>(kRounder)) {
    const auto bound = [&](float x) {
      return kRounder + HWY_MIN(HWY_MAX(x / scale, 0.0F - zero), 255.0F - zero);
    };
    low_ = bound(low);
    high_ = bound(high);
  }

  template <class T, int N>
  HWY_INLINE void store(const Vecs<N>& x, T* to, int count) const {
    Vecs<N> levels = mul_add(x, inverse_, kRounder);
    BURNISH_UNROLL
    for (Vec& level : levels.at) {
      // In this order, x86 and Highway's plain C++ both drop a NaN.
      level = hn::Min(hn::Max(level, splat(low_)), splat(high_));
      level = as_floats(hn::Add(as_ints(level), splat_int(shift_)));
    }
    store_narrow(levels, to, count);
  }

 private:
  static constexpr float kInfinity = __builtin_inff();
  // Adding this rounds a small float to an integer, and leaves that in the low bits.
  static constexpr float kRounder = 0x1.8p23F;

  float inverse_;
  int32_t shift_;
  float low_;
  float high_;
};

// To nearest, ties to even. Highway's own conversion truncates.
template <int N>
HWY_INLINE void store_bfloats(Vecs<N> x, uint16_t* to, int count) {
  const hn::RebindToUnsigned<Floats> tag;
  BURNISH_UNROLL
  for (Vec& value : x.at) {
    const auto bits = hn::BitCast(tag, value);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(tag, 1));
    const auto upper = hn::ShiftRight<16>(hn::Add(hn::Add(bits, odd), hn::Set(tag, 0x7fff)));
    value = hn::IfThenElse(hn::IsNaN(value), as_floats(splat_int(0x7fc0)),
                           hn::BitCast(Floats(), upper));
  }
  store_narrow(x, to, count);
}

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
