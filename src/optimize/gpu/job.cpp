#include "optimize/gpu/job.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/timer.h"
#include "optimize/confirm.h"
#include "optimize/context.h"
#include "optimize/core_lock.h"
#include "optimize/exported/export.h"
#include "optimize/gpu/precision.h"
#include "optimize/gpu/tuner.h"
#include "optimize/options.h"
#include "optimize/report_view.h"
#include "optimize/rewriting.h"
#include "optimize/source_options.h"
#include "runtime/model_access.h"

namespace burnish::gpu {
namespace {

// The percentage at which each stage ends.
constexpr double kBaselineEnd = 8;
constexpr double kFloat16End = 35;
constexpr double kProviderEnd = 70;
constexpr double kInt8End = 88;
constexpr double kReplayEnd = 94;
constexpr double kRaceEnd = 99;

// A job, up to the point at which the guard holds its result.
class Steps {
 public:
  Steps(OpenedSource& source, const Options& options, Budget& budget, Progress& progress)
      : source_(source),
        budget_(budget),
        progress_(progress),
        precision_(source.recipe.graph, options, progress),
        baseline_(make_baseline(options)),
        guard_(baseline_, precision_.options(), baseline_.schedule.threads, budget, progress) {}

  Guard& guard() { return guard_; }
  const Recipe& baseline() const { return baseline_; }
  const PrecisionSteps& precision() const { return precision_; }

  std::vector<StepReport> take(std::span<const Pass> passes) {
    const Options& options = precision_.options();
    Bank bank(Bank::locate(options.bank), target_.card.type);
    Tuner tuner(target_, guard_, options, bank, budget_, progress_);
    // An offline source has had its passes, and any that was undone must stay so.
    if (!source_.is_offline()) run_passes(passes);
    progress_.begin("lower_precision", kFloat16End);
    add(precision_.try_float16(guard_, tuner));
    if (is_gpu_machine(source_.recipe.schedule.machine)) {
      add(tuner.inherit(read_settings(source_.recipe.schedule, baseline_.graph)));
    }
    tuner.run(Stage::kSubgraphs, kProviderEnd, steps_);
    if (options.level == Level::kInt8) {
      progress_.begin("lower_to_int8", kInt8End);
      add(precision_.try_int8(guard_, tuner));
    }
    tuner.run(Stage::kOperators, kReplayEnd, steps_);
    for (const std::string& warning : bank.warnings()) progress_.warn(warning);
    return std::move(steps_);
  }

 private:
  Recipe make_baseline(const Options& options) {
    progress_.begin("baseline", kBaselineEnd);
    const int threads = choose_threads(options.threads, source_.recipe.schedule.threads);
    Recipe recipe = {source_.recipe.graph, {.machine = target_.card.type, .threads = threads}};
    record({}, recipe.schedule);
    return recipe;
  }

  void run_passes(std::span<const Pass> passes) {
    const Rewriting rewriting(passes, {}, source_.recipe.schedule, precision_.options());
    // Untimed, one session checks them all.
    steps_ = budget_.total() == 0
                 ? rewriting.together(guard_, /*laps=*/false, progress_)
                 : rewriting.one_by_one(guard_, budget_, /*laps=*/false, progress_);
  }

  void add(std::optional<StepReport> step) {
    if (step) steps_.push_back(std::move(*step));
  }

  Target target_ = find_target();
  const OpenedSource& source_;
  Budget& budget_;
  Progress& progress_;
  std::vector<StepReport> steps_;
  PrecisionSteps precision_;
  Recipe baseline_;
  Guard guard_;
};

}  // namespace

Optimized optimize_for_gpu(OpenedSource source, const Options& options, const Route& route,
                           Progress& progress) {
  if (route.stages != Stages::kBoth) {
    unsupported("a GPU has no separate stages of tuning; use 'burnish optimize'");
  }
  const Timer timer;
  std::optional<CoreLock> lock;
  if (options.budget > 0) lock.emplace(title_of(source.info), progress);
  Budget budget(options.budget, route.workspace);
  Steps steps(source, options, budget, progress);
  Report report = {.optimizations = steps.take(route.passes),
                   .diagnosis = steps.guard().test_set().diagnosis,
                   .source = source.info};

  progress.begin("measure", kRaceEnd);
  const std::unique_ptr<Build> result =
      confirm(steps.guard(), steps.baseline(), options.budget > 0 ? kLongRace : kShortRace,
              progress, report);
  const Program& program = *result->program();
  std::vector<std::string>& warnings = report.diagnosis.warnings;
  std::ranges::copy(program.backend()->warnings(), std::back_inserter(warnings));
  std::ranges::copy(progress.warnings(), std::back_inserter(warnings));
  report_import(source.notes, report);
  steps.precision().describe(program.graph(), steps.guard().test_set().timed.back(), report);
  describe_job(report, options, program);
  describe_gpu(program, report.hardware);
  if (source.exported) source.exported->compare(source.part, *result, progress, report);
  report.seconds = timer.seconds();
  Model model = ModelAccess::make(result->program(), source.info.files, source.metadata);
  progress.finish();
  return {std::move(model), std::move(report)};
}

Model convert_for_gpu(OpenedSource source, const Options& options, Progress& progress) {
  const auto finish = [&](Build& build) {
    progress.finish();
    return ModelAccess::make(build.program(), source.info.files, source.metadata);
  };
  const Schedule& inherited = source.recipe.schedule;
  if (is_gpu_machine(inherited.machine) && options.level == Level::kLossless &&
      options.test_data.empty() && options.shapes.empty()) {
    Build as_it_is(source.recipe, choose_threads(options.threads, inherited.threads), progress);
    return finish(as_it_is);
  }
  Budget none(0, nullptr);
  Steps steps(source, options, none, progress);
  for (const StepReport& step : steps.take(all_passes())) {
    if (step.status == StepStatus::kReverted) {
      progress.tell(cat("undid {}: {}", step.name, step.why));
    }
  }
  std::unique_ptr<Build> result = steps.guard().release();
  if (!describe_breach(steps.guard().accuracy()).empty()) {
    result = std::make_unique<Build>(steps.baseline(), result->threads(), progress);
  }
  progress.tell(cat("the GPU's settings are: {}",
                    read_settings(result->recipe().schedule, result->recipe().graph)));
  return finish(*result);
}

void leave_gpu(OpenedSource& source, const Options& options, Progress& progress) {
  Schedule& schedule = source.recipe.schedule;
  if (options.device == Device::kGpu || !is_gpu_machine(schedule.machine)) return;
  progress.warn(cat("the source is for a GPU ({}), but this job is for the device {}",
                    schedule.machine, options.device));
  schedule = {};
}

void describe_gpu(const Program& program, Hardware& hardware) {
  const Target target = find_target();
  hardware.machine = target.card.type;
  hardware.gpu = target.card.name;
  hardware.gpu_runtime =
      cat("{}, {}", target.runtime, read_settings(program.schedule(), program.graph()));
}

}  // namespace burnish::gpu
