#include "kernels/simd/narrow.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/narrow.cpp"
#include <hwy/foreach_target.h>

#include <limits>

#include "kernels/simd/levels.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

template <class T>
using Narrow = hn::Rebind<T, Floats>;

template <class T>
constexpr bool kIsHalf = std::is_same_v<T, hwy::float16_t>;

template <class T>
void narrow(const void* from, void* to, int64_t size, float scale, float zero_point) {
  for_each_vector(size, [&](int64_t at, int count) BURNISH_LAMBDA {
    const Vec x = load(static_cast<const float*>(from) + at, count);
    T lanes[kLanes];
    if constexpr (kIsHalf<T>) {
      hn::StoreU(hn::DemoteTo(Narrow<T>(), x), Narrow<T>(), lanes);
    } else {
      // The bounds are whole, so they may come before the rounding. A NaN gives the lower one.
      const Vec low = splat(std::numeric_limits<T>::min() - zero_point);
      const Vec high = splat(std::numeric_limits<T>::max() - zero_point);
      const Vec quotient = hn::Div(x, splat(scale));
      const Vec bounded = hn::IfThenElse(hn::Gt(quotient, low), at_most(quotient, high), low);
      const auto level =
          hn::ConvertTo(Narrow<int32_t>(), hn::Add(hn::Round(bounded), splat(zero_point)));
      hn::StoreU(hn::DemoteTo(Narrow<T>(), level), Narrow<T>(), lanes);
    }
    std::memcpy(static_cast<T*>(to) + at, lanes, count * sizeof(T));
  });
}

template <class T>
void widen(const void* from, void* to, int64_t size, float scale, float zero_point) {
  for_each_vector(size, [&](int64_t at, int count) BURNISH_LAMBDA {
    T lanes[kLanes] = {};
    std::memcpy(lanes, static_cast<const T*>(from) + at, count * sizeof(T));
    const auto stored = hn::LoadU(Narrow<T>(), lanes);
    if constexpr (kIsHalf<T>) {
      store(hn::PromoteTo(Floats(), stored), static_cast<float*>(to) + at, count);
    } else {
      const Vec level = hn::ConvertTo(Floats(), hn::PromoteTo(Narrow<int32_t>(), stored));
      store(hn::Mul(hn::Sub(level, splat(zero_point)), splat(scale)), static_cast<float*>(to) + at,
            count);
    }
  });
}

// The commonest case, with the same results.
void narrow_to_bytes(const void* from, void* to, int64_t size, float scale, float zero_point) {
  const Rounder rounder(1, static_cast<int32_t>(zero_point));
  for_each_group<4>(size, [&]<int N>(int64_t at, int count) BURNISH_LAMBDA {
    rounder.store(divide(load<N>(static_cast<const float*>(from) + at, count), scale),
                  static_cast<uint8_t*>(to) + at, count);
  });
}

void narrow_to_bfloats(const void* from, void* to, int64_t size, float /*scale*/, float /*zero*/) {
  for_each_group<4>(size, [&]<int N>(int64_t at, int count) BURNISH_LAMBDA {
    store_bfloats(load<N>(static_cast<const float*>(from) + at, count),
                  static_cast<uint16_t*>(to) + at, count);
  });
}

void widen_bfloats(const void* from, void* to, int64_t size, float /*scale*/, float /*zero*/) {
  for_each_vector(size, [&](int64_t at, int count) BURNISH_LAMBDA {
    const IntVec bits = load_narrow(static_cast<const uint16_t*>(from) + at, count);
    store(as_floats(hn::ShiftLeft<16>(bits)), static_cast<float*>(to) + at, count);
  });
}

template <class T>
NarrowFn conversion(bool widens) {
  return widens ? widen<T> : narrow<T>;
}

NarrowFn choose_conversion(DType dtype, bool widens) {
  if (dtype == DType::kInt8) return conversion<int8_t>(widens);
  if (dtype == DType::kUint8) return widens ? widen<uint8_t> : narrow_to_bytes;
  if (dtype == DType::kInt16) return conversion<int16_t>(widens);
  if (dtype == DType::kUint16) return conversion<uint16_t>(widens);
  if (dtype == DType::kBFloat16) return widens ? widen_bfloats : narrow_to_bfloats;
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
  // Without instructions for it, Highway loses infinities.
  if (dtype == DType::kFloat16) return conversion<hwy::float16_t>(widens);
#endif
  return nullptr;
}

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

NarrowFn narrow_fn(Isa isa, DType to) { return BURNISH_FOR_ISA(isa, choose_conversion)(to, false); }
NarrowFn widen_fn(Isa isa, DType from) {
  return BURNISH_FOR_ISA(isa, choose_conversion)(from, true);
}

}  // namespace burnish
#endif
