// Comparing speeds on a noisy machine. Shared machines change speed for seconds at a time, so
// contestants take short turns and are only ever compared within a round.
#pragma once

#include <functional>
#include <span>
#include <vector>

namespace burnish {

// Does the work once, and returns the seconds that count.
using Contestant = std::function<double()>;

struct RaceRules {
  int min_rounds = 5;
  int max_rounds = 31;
  // No round beyond the minimum starts after this.
  double seconds = 1;
};

struct Standing {
  // The first contestant's median time, divided by `speedup`.
  double seconds = 0;
  // The median, over rounds, of the first contestant's time divided by this one's.
  double speedup = 1;
  // Whether the difference from the first contestant, either way, is beyond noise.
  bool significant = false;
};

// Sums up paired ratios, each an incumbent's time over a challenger's. Leaves `seconds` alone.
Standing judge(std::vector<double> ratios);

double median(std::vector<double> values);

// The first contestant is the incumbent. Each one is warmed up before its first turn.
std::vector<Standing> race(std::span<const Contestant> contestants, const RaceRules& rules);

}  // namespace burnish
