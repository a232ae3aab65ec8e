#include "kernels/peak.h"

#include <algorithm>
#include <vector>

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

}  // namespace burnish
