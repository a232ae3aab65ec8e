// Whether the machine was quiet enough for timings to be trusted.
#pragma once

#include <string>
#include <vector>

#include "base/timer.h"

namespace burnish {

struct Noise {
  // How much the same work typically differed from one round to the next: 0.05 is 5%.
  double spread = 0;
  // The share of the time for which the timing thread had a core.
  double cpu_share = 1;

  // For the user. Empty unless the machine was too busy.
  std::string warning() const;
};

// Watches rounds of timing.
class NoiseMeter {
 public:
  void start_round();
  // `repeats` says that the round did the same work as the one before it.
  void finish_round(double seconds, bool repeats);

  Noise noise() const;

 private:
  Timer round_;
  double cpu_at_start_ = 0;
  double cpu_seconds_ = 0;
  double wall_seconds_ = 0;
  double last_round_ = 0;
  std::vector<double> changes_;
};

}  // namespace burnish
