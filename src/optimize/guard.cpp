#include "optimize/guard.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/timer.h"
#include "optimize/options.h"
#include "optimize/words.h"
#include "runtime/model_access.h"

namespace burnish {
namespace {

// A faster model's single run is mostly cold caches and chance.
constexpr double kShortestLap = 0.1;

void conclude(StepReport& step, StepStatus status, std::string why) {
  step.status = status;
  step.why = std::move(why);
}

void conclude_lapped(StepReport& step, const Timing& whole, const Timing& kernels) {
  const bool gains = is_faster(whole);
  const std::string figures =
      kernels.before_ms + kernels.after_ms == 0
          ? "the same kernels run"
          : cat("changed kernels {} -> {} in one run", milliseconds(kernels.before_ms),
                milliseconds(kernels.after_ms));
  conclude(step, gains ? StepStatus::kEffective : StepStatus::kIneffective,
           cat("{}{}; {}", count_of(step.changes, "change"), gains ? "" : ", no gain beyond noise",
               figures));
}

void conclude_kept(StepReport& step) {
  const std::string changes = count_of(step.changes, "change");
  if (step.changes == 0) {
    conclude(step, StepStatus::kIneffective, "found nothing to change");
  } else if (!step.timing) {
    conclude(step, StepStatus::kEffective, changes + ", not timed");
  } else if (step.changed_kernels) {
    conclude_lapped(step, *step.timing, *step.changed_kernels);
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

// For a gain that looks real, but that the first race could not tell from noise.
RaceRules doubled(const RaceRules& rules) {
  return {2 * rules.min_rounds, 2 * rules.max_rounds, 2 * rules.seconds};
}

}  // namespace

std::string describe_breach(const Accuracy& accuracy) {
  if (const auto& metric = accuracy.metric;
      metric && !(metric->result >= metric->lossless - metric->max_drop)) {
    return cat("the metric falls from {:g} to {:g}, by more than {:g}", metric->lossless,
               metric->result, metric->max_drop);
  }
  const OutputError worst = worst_of(accuracy.outputs);
  if (worst.error <= accuracy.budget) return "";
  return cat("output '{}'{} is off by {:.2g}, beyond the budget of {:g}", worst.name,
             worst.where.empty() ? "" : " (" + worst.where + ")", worst.error, accuracy.budget);
}

Guard::Guard(const Recipe& baseline, const Options& options, int threads, Budget& budget,
             Progress& progress)
    : Guard(Oracle(baseline.graph, threads), baseline.schedule, options, threads, budget,
            progress) {}

Guard::Guard(Oracle oracle, const Schedule& schedule, const Options& options, int threads,
             Budget& budget, Progress& progress)
    : threads_(threads),
      budget_(budget),
      progress_(progress),
      best_{oracle.probed_graph(), schedule},
      build_(std::make_unique<Build>(best_, threads, progress)),
      test_set_(make_test_set(std::move(oracle), build_->session(), options, progress)),
      results_(test_set_.answers),
      accuracy_{error_budget(options, best_.graph), test_set_.oracle.judge(results_)} {
  if (budget.total() == 0) return;
  const Timer timer;
  for (const Tensors& sample : test_set_.timed) build_->session().run(sample);
  seconds_per_run_ = timer.seconds() / static_cast<double>(test_set_.timed.size());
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

std::optional<std::vector<StepReport>> Guard::attempt_together(std::span<const Rewrite> rewrites,
                                                               bool laps) {
  std::vector<StepReport> steps;
  try {
    Recipe candidate = best_;
    std::optional<Lap> last;
    for (const Rewrite& rewrite : rewrites) {
      progress_.begin(rewrite.name, 0);
      StepReport& step =
          steps.emplace_back(StepReport{std::string(rewrite.name), std::string(rewrite.summary)});
      step.changes = rewrite.apply(candidate);
      check_structure(candidate.graph);
      if (step.changes > 0 && laps && suits_laps()) {
        const Lap before = last ? std::move(*last) : run_lap(*build_, test_set_.timed, progress_);
        compare_laps(before, last.emplace(lap_of(candidate)), step);
      }
      conclude_kept(step);
      progress_.advance();
    }
    Checked checked = check(std::move(candidate));
    if (!describe_breach(checked.accuracy).empty()) return std::nullopt;
    keep(std::move(checked));
    return steps;
  } catch (const std::exception&) {
    if (progress_.stopped()) throw;
    return std::nullopt;
  }
}

void Guard::try_rewrite(const Rewrite& rewrite, const Trial& trial, StepReport& step) {
  Recipe recipe = best_;
  step.changes = rewrite.apply(recipe);
  if (step.changes == 0) {
    // A lowering step stays on even so, as the tuner or another machine may have a use for it. And
    // tuning leaves a record that it found the defaults best.
    best_.schedule = std::move(recipe.schedule);
    return conclude_kept(step);
  }

  check_structure(recipe.graph);
  Checked candidate = check(std::move(recipe));
  if (std::string breach = describe_breach(candidate.accuracy); !breach.empty()) {
    return conclude(step, StepStatus::kReverted, std::move(breach));
  }

  if (trial.rules) {
    step.timing = race_builds(*build_, *candidate.build, *trial.rules);
    if (rewrite.must_win && !step.timing->significant && step.timing->speedup() > 1) {
      step.timing = race_builds(*build_, *candidate.build, doubled(*trial.rules));
    }
    if (rewrite.must_win && !is_faster(*step.timing)) return conclude_lost(step);
    if (is_clearly_slower(*step.timing)) {
      candidate.build.reset();  // Makes room for the two that follow.
      if (stays_slower(candidate.recipe, trial.later, *trial.rules)) return conclude_lost(step);
      candidate.build = std::make_unique<Build>(candidate.recipe, threads_, progress_);
    }
  } else if (trial.laps && suits_laps()) {
    const Lap after = run_lap(*candidate.build, test_set_.timed, progress_);
    candidate.build->rest();
    compare_laps(run_lap(*build_, test_set_.timed, progress_), after, step);
  }
  keep(std::move(candidate));
  conclude_kept(step);
}

Guard::Checked Guard::check(Recipe recipe, bool with_metric) {
  build_->rest();
  auto build = std::make_unique<Build>(recipe, threads_, progress_);
  std::vector<Tensors> results = run_samples(*build);
  Accuracy accuracy = {accuracy_.budget, test_set_.oracle.judge(results), {}, accuracy_.metric};
  if (accuracy.metric && with_metric) accuracy.metric->result = score(*build);
  return {std::move(recipe), std::move(build), std::move(results), std::move(accuracy)};
}

// Like checks, laps are not paid from the budget. But one that is shorter than a lap asks for
// haste.
bool Guard::suits_laps() const {
  const double lap = seconds_per_run_ * static_cast<double>(test_set_.timed.size());
  return seconds_per_run_ >= kShortestLap && lap < budget_.total();
}

Lap Guard::lap_of(const Recipe& recipe) {
  build_->rest();
  Build build(recipe, threads_, progress_);
  return run_lap(build, test_set_.timed, progress_);
}

// The user's code must not see the probes.
double Guard::score(Build& build) {
  std::shared_ptr<const Program> program = build.program();
  if (program->graph().outputs.size() > test_set_.oracle.real_outputs()) {
    Recipe plain = {program->graph(), program->schedule()};
    plain.graph.outputs.resize(test_set_.oracle.real_outputs());
    program = Build(plain, threads_, progress_).program();
  }
  return progress_.stop_on_error([&] { return metric_(ModelAccess::make(program)); });
}

void Guard::hold_to(Metric metric, double max_drop) {
  metric_ = std::move(metric);
  const double lossless = score(*build_);
  if (!std::isfinite(lossless)) {
    fail("the metric gives {} for the lossless model; it must give a finite score", lossless);
  }
  accuracy_.metric = {lossless, lossless, max_drop};
}

void Guard::keep(Checked checked) {
  best_ = std::move(checked.recipe);
  build_ = std::move(checked.build);
  results_ = std::move(checked.results);
  accuracy_ = std::move(checked.accuracy);
}

// Whether a step that changed no kernel has changed the schedule since the build.
bool Guard::is_stale() const {
  const Schedule& built = build_->recipe().schedule;
  const Schedule& best = best_.schedule;
  return built.disabled != best.disabled || built.decisions != best.decisions ||
         built.machine != best.machine;
}

void Guard::rebuild() {
  build_->rest();
  build_ = std::make_unique<Build>(best_, threads_, progress_);
}

// A second opinion, from fresh builds of what the job would end with, with and without the rewrite.
bool Guard::stays_slower(const Recipe& candidate, std::span<const Rewrite> later,
                         const RaceRules& rules) {
  const auto finished = [&](Recipe recipe) {
    apply_unchecked(later, recipe);
    progress_.advance();
    return recipe;
  };
  build_->rest();
  Build without(finished(best_), threads_, progress_);
  without.rest();
  Build with(finished(candidate), threads_, progress_);
  return is_clearly_slower(race_builds(without, with, rules));
}

std::vector<Tensors> Guard::run_samples(Build& build) {
  std::vector<Tensors> results;
  for (const Tensors& sample : test_set_.samples) {
    progress_.advance();
    const std::span<const Tensor> outputs = build.session().run(sample);
    results.emplace_back(outputs.begin(), outputs.end());
  }
  return results;
}

Timing Guard::race_builds(Build& before, Build& after, const RaceRules& rules) {
  const Timer timer;
  const Timing timing = compare_speed(before, after, test_set_.timed, rules, progress_);
  budget_.spend(timer.seconds());
  seconds_per_run_ = timing.before_ms / 1e3;
  return timing;
}

double Guard::seconds_to_race(const RaceRules& rules) const {
  const int turns = 2 * (rules.min_rounds + 1);
  return turns * seconds_per_run_ * static_cast<double>(test_set_.timed.size());
}

const std::shared_ptr<const Program>& Guard::program() {
  if (is_stale()) rebuild();
  return build_->program();
}

std::unique_ptr<Build> Guard::release() {
  const Graph& built = build_->recipe().graph;
  best_.graph.outputs.resize(test_set_.oracle.real_outputs());
  if (built.outputs.size() != best_.graph.outputs.size() || is_stale()) {
    rebuild();
    // What is handed over is what was checked. The probes' last values stand in for them.
    const std::vector<Tensors> results = run_samples(*build_);
    for (size_t i = 0; i < results.size(); ++i) std::ranges::copy(results[i], results_[i].begin());
    accuracy_.outputs = test_set_.oracle.judge(results_);
  }
  return std::move(build_);
}

}  // namespace burnish
