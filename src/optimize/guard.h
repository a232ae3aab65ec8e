// Keeps two promises: never wrong, never slower. The guard holds the best recipe so far. A rewrite
// replaces it only after giving the baseline's answers on every sample, and racing it.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "optimize/budget.h"
#include "optimize/lap.h"
#include "optimize/measure.h"
#include "optimize/rewrites.h"
#include "optimize/test_set.h"

namespace burnish {

// What to do with a rewrite that proves right.
struct Trial {
  // Without them it is not raced, and so is kept however it fares.
  std::optional<RaceRules> rules;
  // One that is slower by itself is still kept if it does no harm once these follow it.
  std::span<const Rewrite> later;
  // Whether a slow model runs a lap with and without it, in place of a race.
  bool laps = false;
};

class Guard {
 public:
  // Runs the baseline, whose answers become the oracle. Its races are paid from `budget`.
  Guard(const Recipe& baseline, const Options& options, int threads, Budget& budget,
        Progress& progress);

  // A rewrite that throws is reverted like one that is wrong. Only the user's stop passes through.
  StepReport attempt(const Rewrite& rewrite, const Trial& trial);
  // All of them, unraced, for the price of one check. Changes nothing unless they pass it together.
  // With `laps`, a slow model runs one at the start and one after each rewrite that changes it.
  std::optional<std::vector<StepReport>> attempt_together(std::span<const Rewrite> rewrites,
                                                          bool laps);
  // Ends the attempts, and gives the build of the best recipe without its probes.
  std::unique_ptr<Build> release();

  // Changes the error budget for the attempts to come.
  void allow(double max_error) { accuracy_.budget = max_error; }
  // Makes them score within `max_drop` of the best recipe so far, too.
  void hold_to(Metric metric, double max_drop);

  // A recipe that has been built and run on every sample.
  struct Checked {
    Recipe recipe;
    std::unique_ptr<Build> build;
    std::vector<Tensors> results;
    Accuracy accuracy;
  };

  // Keeps nothing. The metric may take long, so it can be left out.
  Checked check(Recipe recipe, bool with_metric = true);

  // Of the best recipe.
  const Recipe& recipe() const { return best_; }
  int threads() const { return threads_; }
  const std::shared_ptr<const Program>& program();
  const Accuracy& accuracy() const { return accuracy_; }

  const TestSet& test_set() const { return test_set_; }
  // What the shortest race under `rules` would take.
  double seconds_to_race(const RaceRules& rules) const;
  // Whether the model is slow enough for one run to be a measurement, and the job has the time.
  bool suits_laps() const;

 private:
  Guard(Oracle oracle, const Schedule& schedule, const Options& options, int threads,
        Budget& budget, Progress& progress);

  Lap lap_of(const Recipe& recipe);
  double score(Build& build);
  void keep(Checked checked);
  bool is_stale() const;
  void rebuild();
  void try_rewrite(const Rewrite& rewrite, const Trial& trial, StepReport& step);
  std::vector<Tensors> run_samples(Build& build);
  Timing race_builds(Build& before, Build& after, const RaceRules& rules);
  bool stays_slower(const Recipe& candidate, std::span<const Rewrite> later,
                    const RaceRules& rules);

  int threads_;
  Budget& budget_;
  Progress& progress_;
  Recipe best_;
  std::unique_ptr<Build> build_;
  TestSet test_set_;
  // The best recipe's outputs for each sample, and how far they are from the baseline's.
  std::vector<Tensors> results_;
  Accuracy accuracy_;
  Metric metric_;
  double seconds_per_run_ = 0;
};

// Names the output or the metric that breaks the budget. Empty if none does.
std::string describe_breach(const Accuracy& accuracy);

}  // namespace burnish
