#include "tune/noise.h"

#include <algorithm>
#include <cmath>
#include <ctime>

#include "base/format.h"
#include "tune/race.h"

namespace burnish {
namespace {

// The caller of a kernel works or spins throughout, so time off a core was given to someone else.
double thread_cpu_seconds() {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

}  // namespace

std::string Noise::warning() const {
  // Gains of a few percent, which is what most are, drown beyond these.
  constexpr double kMaxSpread = 0.1;
  constexpr double kMinCpuShare = 0.8;
  if (spread <= kMaxSpread && cpu_share >= kMinCpuShare) return {};
  return cat(
      "the machine was too busy for timings to be trusted: they varied by {:.0f}% between rounds, "
      "and the tuner had a core for {:.0f}% of the time. Tune again with a larger budget when it "
      "is idle",
      100 * spread, 100 * cpu_share);
}

void NoiseMeter::start_round() {
  round_ = {};
  cpu_at_start_ = thread_cpu_seconds();
}

void NoiseMeter::finish_round(double seconds, bool repeats) {
  cpu_seconds_ += thread_cpu_seconds() - cpu_at_start_;
  wall_seconds_ += round_.seconds();
  if (repeats && seconds > 0 && last_round_ > 0) {
    changes_.push_back(std::abs(std::log(seconds / last_round_)));
  }
  last_round_ = seconds;
}

Noise NoiseMeter::noise() const {
  // Less than this says nothing: one interruption would decide.
  constexpr size_t kMinChanges = 3;
  constexpr double kMinSeconds = 0.1;
  return {
      .spread = changes_.size() < kMinChanges ? 0 : std::expm1(median(changes_)),
      .cpu_share = wall_seconds_ < kMinSeconds ? 1 : std::min(1.0, cpu_seconds_ / wall_seconds_)};
}

}  // namespace burnish
