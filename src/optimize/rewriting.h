// The steps of a job that come before precision and tuning, each tried by the guard.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "optimize/guard.h"

namespace burnish {

// The percentage at which they end.
constexpr double kRewritten = 25;
// The shares of the budget that may be gone by the end of the passes, and of the later steps.
constexpr double kPassShare = 0.15;
constexpr double kLoweringShare = 0.22;

class Rewriting {
 public:
  // What the schedule of the `source` has switched off stays off. It refers to that and `options`.
  Rewriting(std::span<const Pass> passes, std::span<const Rewrite> later, const Schedule& source,
            const Options& options);

  Recipe unchecked(Recipe recipe) const;
  // Races each step while the budget allows.
  std::vector<StepReport> one_by_one(Guard& guard, const Budget& budget, bool laps,
                                     Progress& progress) const;
  // Checks the steps together, and one by one only to find out which is at fault.
  std::vector<StepReport> together(Guard& guard, bool laps, Progress& progress) const;

 private:
  std::string why_off(const Rewrite& step) const;
  std::vector<StepReport> with_disabled(std::vector<StepReport> steps) const;

  std::vector<Rewrite> all_;
  std::vector<Rewrite> enabled_;
  size_t passes_ = 0;  // The first so many that are enabled.
  const Schedule& source_;
  const Options& options_;
};

}  // namespace burnish
