// The vocabulary of the vector code. Each file in this folder is compiled once per instruction set,
// holds only inner loops over plain structs, and exports them through BURNISH_FOR_ISA:
//
//   #undef HWY_TARGET_INCLUDE
//   #define HWY_TARGET_INCLUDE "kernels/simd/example.cpp"
//   #include <hwy/foreach_target.h>
//
//   #include "kernels/simd/simd.h"
//
//   HWY_BEFORE_NAMESPACE();
//   namespace burnish::HWY_NAMESPACE { ... }
//   HWY_AFTER_NAMESPACE();
//
// The code must hold for any number of lanes, down to the baseline's one. Lambdas that touch
// vectors need BURNISH_LAMBDA.

// Highway's guard: it lets the header in again for each target.
#if defined(BURNISH_KERNELS_SIMD_SIMD_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_KERNELS_SIMD_SIMD_H
#undef BURNISH_KERNELS_SIMD_SIMD_H
#else
#define BURNISH_KERNELS_SIMD_SIMD_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

#include "base/cpu.h"

// A pointer to the version of `name` that was compiled for `isa`. We dispatch ourselves because
// linking Highway's library for it would add milliseconds to every start.
#if HWY_ARCH_X86
#define BURNISH_FOR_ISA(isa, name)               \
  ((isa) == Isa::kAvx512 ? HWY_CHOOSE_AVX3(name) \
   : (isa) == Isa::kAvx2 ? HWY_CHOOSE_AVX2(name) \
                         : HWY_CHOOSE_FALLBACK(name))
#else
#define BURNISH_FOR_ISA(isa, name) (static_cast<void>(isa), &HWY_STATIC_DISPATCH(name))
#endif

#define BURNISH_LAMBDA HWY_ATTR __attribute__((always_inline))
#define BURNISH_UNROLL _Pragma("GCC unroll 32")

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vec = hn::Vec<Floats>;

constexpr int kLanes = hn::MaxLanes(Floats());
constexpr int kRegisters = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 32 : 16;

HWY_INLINE Vec zero() { return hn::Zero(Floats()); }
HWY_INLINE Vec splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vec load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, Floats(), to); }

// The first `count` lanes, from 1 to kLanes; the others read as zero and their memory is untouched.
HWY_INLINE Vec load(const float* from, int count) {
  if (count == kLanes) return load(from);
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), from);
#else
  float lanes[kLanes] = {};
  std::memcpy(lanes, from, count * sizeof(float));
  return load(lanes);
#endif
}

HWY_INLINE void store(Vec value, float* to, int count) {
  if (count == kLanes) return store(value, to);
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  hn::BlendedStore(value, hn::FirstN(Floats(), count), Floats(), to);
#else
  float lanes[kLanes];
  store(value, lanes);
  std::memcpy(to, lanes, count * sizeof(float));
#endif
}

// Calls body(offset, count) for each vector of [0, size). All but the last get a constant kLanes,
// so that their partial loads and stores compile to whole ones.
template <class Body>
HWY_INLINE void for_each_vector(int64_t size, const Body& body) {
  int64_t offset = 0;
  for (; offset + kLanes <= size; offset += kLanes) body(offset, kLanes);
  if (offset < size) body(offset, static_cast<int>(size - offset));
}

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
