#include "kernels/peak.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/math.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "base/timer.h"
#include "kernels/simd/tile.h"

namespace burnish {

double measure_peak_gflops(int threads) {
  constexpr int kTrials = 100;
  constexpr int64_t kRounds = 1'000'000;  // A few milliseconds.
  threads = std::clamp(threads, 1, usable_cores());
  const auto burn = tile_set(active_isa()).burn;
  std::vector<double> flops(threads);
  // Noise only ever slows this loop down, so the best trial is the truest.
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Timer timer;
    parallel_for(threads, threads, [&](int64_t index, int) { flops[index] = burn(kRounds); });
    best = std::max(best, threads * flops[0] / timer.seconds());
  }
  return best * 1e-9;
}

double measure_peak_gbps(int threads, int64_t bytes) {
  constexpr int kTrials = 8;
  constexpr int64_t kLeastTraffic = 64 << 20;  // Of a trial.
  const int64_t past_caches = std::clamp<int64_t>(4 * this_cpu().l3_bytes, 64 << 20, 512 << 20);
  threads = std::clamp(threads, 1, usable_cores());
  const int64_t half =
      round_up(std::clamp<int64_t>(bytes, 1 << 16, past_caches) / 2 / threads, 4096);
  const int64_t total = 2 * half * threads;
  const int64_t copies = ceil_div(kLeastTraffic, total);
  const auto memory = allocate(total);
  // Pages that were never written are all one page.
  std::memset(memory.get(), 1, total);
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Timer timer;
    parallel_for(threads, threads, [&](int64_t index, int) {
      std::byte* from = memory.get() + 2 * half * index;
      std::byte* to = from + half;
      for (int64_t copy = 0; copy < copies; ++copy, std::swap(from, to))
        std::memcpy(to, from, half);
    });
    best = std::max(best, static_cast<double>(copies * total) / timer.seconds());
  }
  return best * 1e-9;
}

}  // namespace burnish
