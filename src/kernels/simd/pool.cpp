#include "kernels/simd/pool.h"

#include <array>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/pool.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd/reducer.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::HWY_NAMESPACE {

template <class Reducer>
void pool(const PoolRow& shared) {
  // A copy, which the compiler knows that no store can change.
  const PoolRow row = shared;
  for (int64_t pixel = 0; pixel < row.pixels; ++pixel) {
    const Taps width = row.widths[pixel];
    const float* corner = row.image + row.depth.start + row.height.start + width.start;
    const float divisor = row.depth.divisor * row.height.divisor * width.divisor;
    for_each_group<4>(row.channels, [&]<int N>(int64_t channel, int count) BURNISH_LAMBDA {
      Vecs<N> total = splat<N>(Reducer::kStart);
      for (int64_t z = 0; z < row.depth.count; ++z) {
        for (int64_t y = 0; y < row.height.count; ++y) {
          const float* line = corner + z * row.depth_step + y * row.height_step + channel;
          for (int64_t x = 0; x < width.count; ++x) {
            total = Reducer::combine(total, load<N>(line + x * row.width_step, count));
          }
        }
      }
      store(Reducer::finish(total, divisor), row.to + pixel * row.channels + channel, count);
    });
  }
}

struct ByteMax {
  static constexpr float kStart = 0;

  template <int N>
  static HWY_INLINE Vecs<N> combine(Vecs<N> total, const Vecs<N>& x) {
    BURNISH_UNROLL
    for (int i = 0; i < N; ++i) {
#if HWY_TARGET == HWY_SCALAR
      auto bytes = std::bit_cast<std::array<uint8_t, 4>>(total.at[i].raw);
      const auto others = std::bit_cast<std::array<uint8_t, 4>>(x.at[i].raw);
      for (size_t b = 0; b < bytes.size(); ++b) bytes[b] = HWY_MAX(bytes[b], others[b]);
      total.at[i].raw = std::bit_cast<float>(bytes);
#else
      const hn::Repartition<uint8_t, Floats> bytes;
      total.at[i] = hn::BitCast(
          Floats(), hn::Max(hn::BitCast(bytes, total.at[i]), hn::BitCast(bytes, x.at[i])));
#endif
    }
    return total;
  }

  template <int N>
  static HWY_INLINE Vecs<N> finish(const Vecs<N>& total, float /*divisor*/) {
    return total;
  }
};

void pool_bytes(const PoolRow& row) { pool<ByteMax>(row); }

PoolFn choose_pool(Reduction reduction) {
  return reduction == Reduction::kSum ? pool<Sum> : pool<Max>;
}

}  // namespace burnish::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish {

PoolFn pool_fn(Isa isa, Reduction reduction) {
  return BURNISH_FOR_ISA(isa, choose_pool)(reduction);
}

PoolFn byte_pool_fn(Isa isa) { return BURNISH_FOR_ISA(isa, pool_bytes); }

}  // namespace burnish
#endif
