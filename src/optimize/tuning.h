// The two stages of tuning as steps of a job: each searches, has its result checked and raced on
// the whole model, and tells the bank how that went.
#pragma once

#include <optional>

#include "optimize/budget.h"
#include "optimize/guard.h"
#include "tune/tuner.h"

namespace burnish {

// Whether the bank has met most heavy operators of `recipe`, so that tuning will have little to do.
bool is_familiar(const Recipe& recipe, int threads, Bank& bank);

// Whether there are fusions, layouts or algorithms to choose, and no trace of their having been
// raced.
bool awaits_subgraph_tuning(const Program& program);

// Adds what the bank knows to `recipe`, running nothing. Returns the number of results.
int recall(Recipe& recipe, int threads, Bank& bank, Progress& progress);

class Tuning {
 public:
  // `workspace` may be null.
  Tuning(Guard& guard, Bank& bank, const Workspace* workspace, Budget& budget, Progress& progress);

  // Searches until `share` of the budget is gone. With a share of 0, it applies what is known.
  StepReport run(Stage stage, double share, double until_percent);

  // Whether any candidate has been timed, by this job or the one that it resumes.
  bool searched() const { return searched_; }

 private:
  TuningJob make_job(double share);
  TuningResult search(Stage stage, TuningJob job);
  StepReport adopt(Stage stage, const TuningResult& result);
  void pass_on_warnings(const TuningResult& result);

  Guard& guard_;
  Bank& bank_;
  std::optional<Bank> checkpoints_;
  Budget& budget_;
  Progress& progress_;
  bool searched_ = false;
  bool warned_of_noise_ = false;
};

}  // namespace burnish
