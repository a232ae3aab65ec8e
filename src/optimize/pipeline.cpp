#include "optimize/pipeline.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "base/timer.h"
#include "optimize/context.h"
#include "optimize/guard.h"
#include "optimize/options.h"
#include "optimize/words.h"
#include "runtime/model_access.h"
#include "tune/tuner.h"

namespace burnish {
namespace {

// The percentage at which each stage ends.
constexpr double kImported = 4;
constexpr double kBaselineRun = 10;
constexpr double kRewritten = 40;
constexpr double kTuned = 94;
constexpr double kMeasured = 99;

// The shares of the budget that may have gone to races by the end of the passes, and of the
// lowering steps. Tuning gets all that is left.
constexpr double kPassShare = 0.45;
constexpr double kLoweringShare = 0.6;

constexpr RaceRules kStepRace = {.seconds = 0.4};
// Tuning often gains only a few percent, which takes more rounds to show.
constexpr RaceRules kLongRace = {.min_rounds = 7, .max_rounds = 61, .seconds = 2};
constexpr RaceRules kShortRace = {.seconds = 0.5};

constexpr std::string_view kTuneName = "tune_operators";
constexpr std::string_view kTuneSummary = "races tiles, blocks and thread splits on this machine";

StepReport skipped(std::string_view name, std::string_view summary, std::string why) {
  return {std::string(name), std::string(summary), StepStatus::kSkipped, std::move(why)};
}

Recipe make_baseline(Graph graph, const Options& options) {
  Recipe baseline = {std::move(graph)};
  disable_lowering_steps(baseline.schedule, options);
  disable_lowering_rewrites(baseline.schedule);
  return baseline;
}

std::vector<StepReport> rewrite(Guard& guard, std::span<const Pass> passes, const Options& options,
                                double until, Progress& progress) {
  std::vector<Rewrite> rewrites = pass_rewrites(passes);
  std::ranges::move(lowering_rewrites(), std::back_inserter(rewrites));

  std::vector<StepReport> steps;
  for (size_t i = 0; i < rewrites.size(); ++i) {
    const Rewrite& next = rewrites[i];
    if (is_disabled(options, next.name)) {
      steps.push_back(skipped(next.name, next.summary, "disabled by the user"));
      continue;
    }
    progress.begin_share(next.name, until, rewrites.size() - i);
    std::vector<Rewrite> later(rewrites.begin() + static_cast<ptrdiff_t>(i) + 1, rewrites.end());
    std::erase_if(later, [&](const Rewrite& other) { return is_disabled(options, other.name); });

    Trial trial = {.later = later};
    const double allowance = options.budget * (i < passes.size() ? kPassShare : kLoweringShare);
    if (guard.seconds_raced() + guard.seconds_to_race(kStepRace) < allowance) {
      trial.rules = kStepRace;
    }
    steps.push_back(guard.attempt(next, trial));
  }
  return steps;
}

void tune(Guard& guard, const Options& options, Progress& progress, Report& report) {
  const double seconds = options.budget - guard.seconds_raced();
  if (seconds <= 0) {
    report.optimizations.push_back(skipped(kTuneName, kTuneSummary, "the budget leaves no time"));
    return;
  }
  progress.begin(kTuneName, kTuned);
  std::optional<TuningResult> result;
  const auto apply = [&](Recipe& recipe) {
    result = tune_operators(guard.program(),
                            {.samples = guard.test_set().timed,
                             .seconds = seconds,
                             .progress = [&](double fraction) { progress.advance(fraction); }});
    recipe.schedule = result->schedule;
    return static_cast<int>(result->improved.size());
  };
  StepReport& step = report.optimizations.emplace_back(
      guard.attempt({kTuneName, kTuneSummary, apply, true}, {kLongRace}));
  if (!result) return;

  step.why += cat(" ({} timed on {})", count_of(result->candidates, "candidate"),
                  count_of(result->workloads, "workload"));
  if (result->rejected > 0) {
    report.diagnosis.warnings.push_back(
        cat("tuning refused {} for a wrong answer", count_of(result->rejected, "faster kernel")));
  }
  if (step.status != StepStatus::kEffective) return;
  for (const TunedOperator& tuned : result->improved) {
    report.tuned_operators.push_back({tuned.name, tuned.op, tuned.shapes, tuned.choice, tuned.count,
                                      tuned.seconds_before * 1e3, tuned.seconds_after * 1e3});
  }
}

void measure_overall(Build& baseline, Build& result, const std::vector<Tensors>& samples,
                     RaceRules rules, Progress& progress, Report& report) {
  const auto count = static_cast<double>(samples.size());
  rules.seconds /= count;
  report.overall = {};
  report.shapes.clear();
  for (const Tensors& sample : samples) {
    const Timing timing = compare_speed(baseline, result, {&sample, 1}, rules, progress);
    report.shapes.push_back({describe_inputs(result.program->graph(), sample), timing});
    report.overall.before_ms += timing.before_ms / count;
    report.overall.after_ms += timing.after_ms / count;
  }
  // The largest shape has the most weight in the mean.
  report.overall.significant = report.shapes.back().timing.significant;
}

// The last resort: steps that each passed, or went untimed, are wrong or slower together.
void revert_all(const std::string& why, Report& report) {
  for (StepReport& step : report.optimizations) {
    if (step.changes == 0 || step.status == StepStatus::kReverted) continue;
    step.status = StepStatus::kReverted;
    step.why = "with all the steps applied, " + why;
  }
  report.tuned_operators.clear();
  for (OutputError& output : report.accuracy.outputs) output = {output.name};
  for (ShapeReport& shape : report.shapes) {
    shape.timing = {shape.timing.before_ms, shape.timing.before_ms};
  }
  report.overall = {report.overall.before_ms, report.overall.before_ms};
}

// Races the result against the baseline, and returns the one to hand over.
std::unique_ptr<Build> confirm(Guard& guard, const Recipe& baseline, const Options& options,
                               Progress& progress, Report& report) {
  progress.begin("measure", kMeasured);
  std::unique_ptr<Build> result = guard.release();
  report.accuracy = guard.accuracy();
  auto original = std::make_unique<Build>(baseline, result->program->threads());

  const auto measures_slower = [&] {
    measure_overall(*original, *result, guard.test_set().timed,
                    options.budget > 0 ? kLongRace : kShortRace, progress, report);
    return is_clearly_slower(report.overall);
  };
  bool slower = measures_slower();
  if (slower) slower = measures_slower();  // One race can be unlucky.

  const std::string fault = slower ? "the model was slower" : describe_breach(report.accuracy);
  if (fault.empty()) return result;
  revert_all(fault, report);
  return original;
}

OpenedSource import_source(const Source& source, const Options& options, Progress& progress) {
  check_options(options);
  progress.begin("import", kImported);
  return open_source(source, options);
}

// With test data, convert() checks each pass as optimize() does, but has no budget to time it.
std::shared_ptr<const Program> convert_checked(Graph graph, Options options, Progress& progress) {
  options.budget = 0;
  own_weights(graph);
  Recipe baseline = make_baseline(std::move(graph), options);
  baseline.schedule.threads = options.threads;
  progress.begin("baseline", kBaselineRun);
  Guard guard(baseline, options, choose_threads(options.threads), progress);
  rewrite(guard, all_passes(), options, kTuned, progress);
  const std::unique_ptr<Build> result = guard.release();
  if (describe_breach(guard.accuracy()).empty()) return result->program;
  return Build(baseline, result->program->threads()).program;
}

std::shared_ptr<const Program> convert_unchecked(Recipe recipe, std::span<const Pass> passes,
                                                 const Options& options, Progress& progress) {
  const std::vector<Rewrite> rewrites = pass_rewrites(passes);
  for (size_t i = 0; i < rewrites.size(); ++i) {
    if (is_disabled(options, rewrites[i].name)) continue;
    progress.begin_share(rewrites[i].name, kRewritten, rewrites.size() - i);
    apply_unchecked(rewrites[i], recipe);
  }
  progress.begin("pack_weights", kTuned);
  own_weights(recipe.graph);
  disable_lowering_steps(recipe.schedule, options);
  if (options.threads > 0) recipe.schedule.threads = options.threads;
  return Build(recipe, choose_threads(options.threads, recipe.schedule.threads)).program;
}

}  // namespace

Optimized run_pipeline(OpenedSource source, std::span<const Pass> passes, const Options& options,
                       Progress& progress) {
  const int threads = choose_threads(options.threads, source.recipe.schedule.threads);
  own_weights(source.recipe.graph);
  Recipe baseline = make_baseline(std::move(source.recipe.graph), options);
  baseline.schedule.threads = threads;

  progress.begin("baseline", kBaselineRun);
  Guard guard(baseline, options, threads, progress);
  Report report = {.diagnosis = guard.test_set().diagnosis, .source = std::move(source.info)};
  report.optimizations = rewrite(guard, passes, options, kRewritten, progress);
  tune(guard, options, progress, report);
  const std::unique_ptr<Build> result = confirm(guard, baseline, options, progress, report);

  std::ranges::move(find_slow_references(result->session, guard.test_set().timed.back()),
                    std::back_inserter(report.diagnosis.warnings));
  describe_job(report, options, *result->program);
  Model model = ModelAccess::make(result->program, report.source.files);
  return {std::move(model), std::move(report)};
}

Optimized optimize(const Source& source, const Options& options) {
  const Timer timer;
  Progress progress(options.progress);
  Optimized result =
      run_pipeline(import_source(source, options, progress), all_passes(), options, progress);
  result.report.seconds = timer.seconds();
  progress.finish();
  return result;
}

Model convert(const Source& source, const Options& options) {
  Progress progress(options.progress);
  OpenedSource opened = import_source(source, options, progress);
  std::shared_ptr<const Program> program;
  if (opened.is_offline()) {
    // Its passes have run already, and any that was undone must stay so.
    program = convert_unchecked(std::move(opened.recipe), {}, options, progress);
  } else if (options.test_data.empty()) {
    program = convert_unchecked(std::move(opened.recipe), all_passes(), options, progress);
  } else {
    program = convert_checked(std::move(opened.recipe.graph), options, progress);
  }
  progress.finish();
  return ModelAccess::make(std::move(program), opened.info.files);
}

}  // namespace burnish
