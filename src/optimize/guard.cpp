#include "optimize/guard.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/timer.h"
#include "optimize/options.h"
#include "optimize/words.h"

namespace burnish {
namespace {

void conclude(StepReport& step, StepStatus status, std::string why) {
  step.status = status;
  step.why = std::move(why);
}

void conclude_kept(StepReport& step) {
  const std::string changes = count_of(step.changes, "change");
  if (!step.timing) {
    conclude(step, StepStatus::kEffective, changes + ", not timed within the budget");
  } else if (is_faster(*step.timing)) {
    conclude(step, StepStatus::kEffective, changes);
  } else if (is_clearly_slower(*step.timing)) {
    conclude(step, StepStatus::kIneffective, changes + ", harmless once later steps follow");
  } else {
    conclude(step, StepStatus::kIneffective, changes + ", no gain beyond noise");
  }
}

void conclude_lost(StepReport& step) {
  if (step.timing && is_clearly_slower(*step.timing)) {
    conclude(step, StepStatus::kReverted, "made the model slower");
  } else {
    conclude(step, StepStatus::kIneffective, "dropped: no gain beyond noise on the whole model");
  }
}

}  // namespace

std::string describe_breach(const Accuracy& accuracy) {
  const OutputError worst = worst_of(accuracy.outputs);
  if (worst.error <= accuracy.budget) return "";
  return cat("output '{}'{} is off by {:.2g}, beyond the budget of {:g}", worst.name,
             worst.where.empty() ? "" : " (" + worst.where + ")", worst.error, accuracy.budget);
}

Guard::Guard(const Recipe& baseline, const Options& options, int threads, Progress& progress)
    : Guard(Oracle(baseline.graph), baseline.schedule, options, threads, progress) {}

Guard::Guard(Oracle oracle, const Schedule& schedule, const Options& options, int threads,
             Progress& progress)
    : threads_(threads),
      progress_(progress),
      best_{oracle.probed_graph(), schedule},
      build_(std::make_unique<Build>(best_, threads)),
      test_set_(make_test_set(std::move(oracle), build_->session, options.test_data, progress)),
      accuracy_{.budget = error_budget(options, best_.graph)} {
  const Timer timer;
  results_ = run_samples(*build_);
  seconds_per_run_ = timer.seconds() / static_cast<double>(results_.size());
  accuracy_.outputs = test_set_.oracle.judge(results_);
}

StepReport Guard::attempt(const Rewrite& rewrite, const Trial& trial) {
  StepReport step = {std::string(rewrite.name), std::string(rewrite.summary)};
  try {
    try_rewrite(rewrite, trial, step);
  } catch (const std::exception& error) {
    if (progress_.stopped()) throw;
    conclude(step, StepStatus::kReverted, cat("failed: {}", error.what()));
  }
  return step;
}

void Guard::try_rewrite(const Rewrite& rewrite, const Trial& trial, StepReport& step) {
  Recipe candidate = best_;
  step.changes = rewrite.apply(candidate);
  if (step.changes == 0) {
    // A lowering step stays on even so, as the tuner or another machine may have a use for it.
    best_.schedule.disabled = std::move(candidate.schedule.disabled);
    return conclude(step, StepStatus::kIneffective, "found nothing to change");
  }

  check_structure(candidate.graph);
  auto build = std::make_unique<Build>(candidate, threads_);
  std::vector<Tensors> results = run_samples(*build);
  Accuracy accuracy = {accuracy_.budget, test_set_.oracle.judge(results)};
  if (std::string breach = describe_breach(accuracy); !breach.empty()) {
    return conclude(step, StepStatus::kReverted, std::move(breach));
  }

  if (trial.rules) {
    step.timing = race_builds(*build_, *build, *trial.rules);
    if (rewrite.must_win && !is_faster(*step.timing)) return conclude_lost(step);
    if (is_clearly_slower(*step.timing)) {
      build.reset();  // Makes room for the two that follow.
      if (stays_slower(candidate, trial.later, *trial.rules)) return conclude_lost(step);
      build = std::make_unique<Build>(candidate, threads_);
    }
  }
  best_ = std::move(candidate);
  build_ = std::move(build);
  results_ = std::move(results);
  accuracy_ = std::move(accuracy);
  conclude_kept(step);
}

// A second opinion, from fresh builds of what the job would end with, with and without the rewrite.
bool Guard::stays_slower(const Recipe& candidate, std::span<const Rewrite> later,
                         const RaceRules& rules) {
  const auto finished = [&](Recipe recipe) {
    for (const Rewrite& rewrite : later) apply_unchecked(rewrite, recipe);
    progress_.advance();
    return recipe;
  };
  Build without(finished(best_), threads_);
  Build with(finished(candidate), threads_);
  return is_clearly_slower(race_builds(without, with, rules));
}

std::vector<Tensors> Guard::run_samples(Build& build) {
  std::vector<Tensors> results;
  for (const Tensors& sample : test_set_.samples) {
    progress_.advance();
    const std::span<const Tensor> outputs = build.session.run(sample);
    results.emplace_back(outputs.begin(), outputs.end());
  }
  return results;
}

Timing Guard::race_builds(Build& before, Build& after, const RaceRules& rules) {
  const Timer timer;
  const Timing timing = compare_speed(before, after, test_set_.timed, rules, progress_);
  seconds_raced_ += timer.seconds();
  seconds_per_run_ = timing.before_ms / 1e3;
  return timing;
}

double Guard::seconds_to_race(const RaceRules& rules) const {
  const int turns = 2 * (rules.min_rounds + 1);
  return turns * seconds_per_run_ * static_cast<double>(test_set_.timed.size());
}

const std::shared_ptr<const Program>& Guard::program() {
  if (build_->program->schedule().disabled != best_.schedule.disabled) {
    build_ = std::make_unique<Build>(best_, threads_);
  }
  return build_->program;
}

std::unique_ptr<Build> Guard::release() {
  const Graph& built = build_->program->graph();
  best_.graph.outputs.resize(test_set_.oracle.real_outputs());
  if (built.outputs.size() != best_.graph.outputs.size() ||
      build_->program->schedule().disabled != best_.schedule.disabled) {
    build_ = std::make_unique<Build>(best_, threads_);
    // What is handed over is what was checked. The probes' last values stand in for them.
    const std::vector<Tensors> results = run_samples(*build_);
    for (size_t i = 0; i < results.size(); ++i) std::ranges::copy(results[i], results_[i].begin());
    accuracy_.outputs = test_set_.oracle.judge(results_);
  }
  return std::move(build_);
}

}  // namespace burnish
