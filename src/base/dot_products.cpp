#include "base/dot_products.h"

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

#include <array>
#include <cstdint>

namespace burnish {
namespace {

struct Dots {
  bool avx2_bytes = false;
  bool avx512_bytes = false;
  bool avx512_bf16 = false;
  bool neon_bytes = false;
  bool neon_bf16 = false;
};

// Asked once, since a virtual machine takes many microseconds to answer.
const Dots& dots() {
  static const Dots found = [] {
#if defined(__x86_64__)
    const auto features = [](unsigned page) {
      std::array<unsigned, 4> r = {};
      __get_cpuid_count(7, page, r.data(), &r[1], &r[2], &r[3]);
      return r;
    };
    const unsigned later = features(0)[0] >= 1 ? features(1)[0] : 0;
    return Dots{.avx2_bytes = (later & bit_AVXVNNI) != 0,
                .avx512_bytes = (features(0)[2] & bit_AVX512VNNI) != 0,
                .avx512_bf16 = (later & bit_AVX512BF16) != 0};
#else
    constexpr uint64_t kBFloat16 = 1 << 14;  // HWCAP2_BF16, which older headers lack.
    return Dots{.neon_bytes = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0,
                .neon_bf16 = (getauxval(AT_HWCAP2) & kBFloat16) != 0};
#endif
  }();
  return found;
}

}  // namespace

bool has_byte_dot(Isa isa) {
  if (isa == Isa::kNeon) return dots().neon_bytes;
  return isa == Isa::kAvx512 ? dots().avx512_bytes : isa == Isa::kAvx2 && dots().avx2_bytes;
}

bool has_bf16_dot(Isa isa) {
  return isa == Isa::kNeon ? dots().neon_bf16 : isa == Isa::kAvx512 && dots().avx512_bf16;
}

}  // namespace burnish
