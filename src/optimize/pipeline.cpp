#include "optimize/pipeline.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/format.h"
#include "base/timer.h"
#include "ir/weights.h"
#include "optimize/confirm.h"
#include "optimize/context.h"
#include "optimize/core_lock.h"
#include "optimize/edge.h"
#include "optimize/exported/export.h"
#include "optimize/gpu/job.h"
#include "optimize/needs.h"
#include "optimize/options.h"
#include "optimize/precision_step.h"
#include "optimize/report_view.h"
#include "optimize/rewriting.h"
#include "optimize/source_options.h"
#include "optimize/tuning.h"
#include "runtime/model_access.h"

namespace burnish {
namespace {

// The percentage at which each stage ends.
constexpr double kImported = 3;
constexpr double kBaselineRun = 6;
constexpr double kSubgraphsTuned = 50;
constexpr double kTuned = 94;
constexpr double kMeasured = 99;

// The share of the budget that may be gone by the end of subgraph tuning. Operator tuning gets all
// that is left.
constexpr double kSubgraphShare = 0.5;

// Races that are this short are run even for a model that the bank knows.
constexpr double kCheapRace = 0.15;

OpenedSource import_source(const Source& source, const Options& options, Progress& progress) {
  check_options(options);
  progress.begin("import", 0);
  return open_source(source, options);
}

// Checks the stated shapes and the machine, and then copies the weights. A job that `runs` the
// model holds two builds of it at once, unless they are heavy.
void take_in(OpenedSource& source, bool runs, const Options& options, Progress& progress) {
  Graph& graph = source.recipe.graph;
  progress.begin("import", kImported);
  gpu::leave_gpu(source, options, progress);
  std::vector<TuningPoint> points = tuning_points(graph, options.shapes);
  if (points.empty()) points.emplace_back();
  const int builds = weight_bytes(graph) < kHeavyBytes ? 2 : 1;
  check_memory(runs ? memory_needed(graph, builds, points) : memory_needed(graph, 1, {}),
               memory_room(), progress);
  if (plans_for_device(options)) {
    forget_desktop(source.recipe.schedule);
  } else {
    check_cores(options.threads, progress);
  }
  if (!source.exported) own_weights(graph);
}

Options options_for(const OpenedSource& source, const Options& given, Progress& progress) {
  const Graph& graph = source.recipe.graph;
  return suit_options(
      source.exported ? source.exported->options_for(source.part, graph, given) : given, graph,
      source.notes, progress);
}

Recipe make_baseline(Graph graph, const Schedule& source, const Options& options) {
  Recipe baseline = {std::move(graph), {.disabled = source.disabled}};
  disable_lowering_steps(baseline.schedule, options);
  disable_lowering_rewrites(baseline.schedule);
  return baseline;
}

// The tuning that an offline source brings holds only where it was timed.
std::optional<Rewrite> inherited_tuning(const Schedule& source, int threads, bool is_away) {
  const bool holds = is_away ? !source.machine.empty()
                             : source.machine == machine_key() && source.threads == threads;
  if (!holds) return std::nullopt;
  const auto apply = [source](Recipe& recipe) {
    auto disabled = std::move(recipe.schedule.disabled);
    recipe.schedule = source;
    recipe.schedule.disabled = std::move(disabled);
    return static_cast<int>(source.decisions.size() + source.kernels.size());
  };
  return Rewrite{"keep_tuning", "starts from the choices that the offline source records", apply};
}

// Laps also stand in for the races that the budget runs out for.
enum class StepTiming : uint8_t { kNone, kLaps, kRaces };

// The passes, the lowering steps, and then `last`.
Rewriting cpu_rewriting(std::span<const Pass> passes, const std::optional<Rewrite>& last,
                        const Schedule& source, const Options& options) {
  std::vector<Rewrite> later = lowering_rewrites();
  if (last) later.push_back(*last);
  return {passes, later, source, options};
}

// A single stage keeps its time for the search, and a model that the bank knows has had its steps
// timed before.
StepTiming choose_step_timing(const Guard& guard, const Budget& budget, Stages stages,
                              const std::function<bool()>& is_known) {
  const double race = guard.seconds_to_race(kShortRace);
  const bool can_race = race < budget.left(kLoweringShare);
  if (stages != Stages::kBoth || !(can_race || guard.suits_laps())) return StepTiming::kNone;
  if (race >= kCheapRace && is_known()) return StepTiming::kNone;
  return can_race ? StepTiming::kRaces : StepTiming::kLaps;
}

void tune(Tuning& tuning, Guard& guard, Stages stages, Progress& progress, Report& report) {
  const auto run = [&](Stage stage, double share, double until) {
    report.optimizations.push_back(tuning.run(stage, share, until));
  };
  switch (stages) {
    case Stages::kBoth:
      run(Stage::kSubgraphs, kSubgraphShare, kSubgraphsTuned);
      return run(Stage::kOperators, 1, kTuned);
    case Stages::kSubgraphs:
      run(Stage::kSubgraphs, 1, kTuned);
      return run(Stage::kOperators, 0, kTuned);
    case Stages::kOperators:
      run(Stage::kSubgraphs, 0, kBaselineRun);
      if (report.optimizations.back().status == StepStatus::kSkipped &&
          awaits_subgraph_tuning(*guard.program())) {
        progress.tell(
            "subgraph tuning should come first, since it decides which operators there "
            "are; run --job_type=1 before this, or use 'burnish optimize'");
      }
      return run(Stage::kOperators, 1, kTuned);
  }
}

// An offline source has had its passes, and any that was undone must stay so.
std::span<const Pass> passes_for(const OpenedSource& source, std::span<const Pass> passes) {
  return source.is_offline() ? std::span<const Pass>() : passes;
}

// It refers to its arguments.
Rewrite read_bank(const Options& options, int threads, Bank& bank, Progress& progress) {
  if (plans_for_device(options)) return read_device_bank(options, progress);
  return {"read_bank", "",
          [&, threads](Recipe& recipe) { return recall(recipe, threads, bank, progress); }};
}

// Given test data, an error budget or a lower level, convert() checks its steps as optimize() does,
// but has no time to race them. An offline source is its own baseline, and gets no passes.
std::shared_ptr<const Program> convert_checked(OpenedSource& opened, const Options& options,
                                               Bank& bank, Progress& progress) {
  Recipe& source = opened.recipe;
  const int threads = choose_threads(options.threads, source.schedule.threads);
  take_in(opened, /*runs=*/true, options, progress);
  PrecisionStep precision(opened, options, progress);
  Recipe baseline = make_baseline(std::move(source.graph), source.schedule, options);
  if (opened.is_offline()) baseline.schedule = source.schedule;
  disable_lowering_steps(baseline.schedule, options);
  if (options.threads > 0) baseline.schedule.threads = options.threads;
  progress.begin("baseline", kBaselineRun);
  Budget none(0, nullptr);
  Guard guard(baseline, precision.options(), threads, none, progress);
  if (precision.options().test_data.empty()) {
    for (const std::string& warning : guard.test_set().diagnosis.warnings) progress.warn(warning);
  }

  std::vector<StepReport> steps;
  if (!opened.is_offline()) {
    steps = cpu_rewriting(all_passes(), {}, source.schedule, options)
                .together(guard, /*laps=*/false, progress);
  }
  const auto lowering =
      precision.run(guard, none, formats_for(options, NumberFormats::of(active_isa())));
  if (lowering && lowering->status == StepStatus::kEffective) progress.tell(precision.summary());
  progress.begin("read_bank", kTuned);
  steps.push_back(guard.attempt(read_bank(options, threads, bank, progress), {}));
  for (const StepReport& step : steps) {
    if (step.status == StepStatus::kReverted)
      progress.tell(cat("undid {}: {}", step.name, step.why));
  }
  const std::unique_ptr<Build> result = guard.release();
  if (describe_breach(guard.accuracy()).empty()) return result->program();
  return Build(baseline, threads, progress).program();
}

std::shared_ptr<const Program> convert_unchecked(OpenedSource& source, const Options& options,
                                                 Bank& bank, Progress& progress) {
  Recipe& recipe = source.recipe;
  const int threads = choose_threads(options.threads, recipe.schedule.threads);
  take_in(source, /*runs=*/false, options, progress);
  std::vector<Rewrite> rewrites = pass_rewrites(passes_for(source, all_passes()));
  std::erase_if(rewrites, [&](const Rewrite& pass) { return is_disabled(options, pass.name); });
  apply_unchecked(rewrites, recipe, [&](size_t i) {
    progress.begin_share(rewrites[i].name, kRewritten, rewrites.size() - i);
  });
  progress.begin("read_bank", kSubgraphsTuned);
  disable_lowering_steps(recipe.schedule, options);
  read_bank(options, threads, bank, progress).apply(recipe);
  if (options.threads > 0) recipe.schedule.threads = options.threads;
  progress.begin("pack_weights", kTuned);
  return Build(recipe, threads, progress).program();
}

}  // namespace

Optimized run_pipeline(OpenedSource source, const Options& given, const Route& route,
                       Progress& progress) {
  const Timer timer;
  Options options = options_for(source, given, progress);
  const bool is_away = plans_for_device(options);
  if (is_away) options.budget = 0;
  const int threads = choose_threads(options.threads, source.recipe.schedule.threads);
  take_in(source, /*runs=*/true, options, progress);
  if (options.device == Device::kGpu) {
    return gpu::optimize_for_gpu(std::move(source), options, route, progress);
  }
  PrecisionStep precision(source, options, progress);
  std::optional<CoreLock> lock;
  if (options.budget > 0) lock.emplace(title_of(source.info), progress);

  progress.begin("baseline", kBaselineRun);
  const Schedule& inherited = source.recipe.schedule;
  const std::span<const Pass> passes = passes_for(source, route.passes);
  Recipe baseline = make_baseline(std::move(source.recipe.graph), inherited, options);
  baseline.schedule.threads = is_away ? options.threads : threads;
  Budget budget(options.budget, route.workspace);
  Guard guard(baseline, precision.options(), threads, budget, progress);
  Report report = {.diagnosis = guard.test_set().diagnosis, .source = std::move(source.info)};

  Bank bank(Bank::locate(options.bank));
  const Rewriting steps =
      cpu_rewriting(passes, inherited_tuning(inherited, threads, is_away), inherited, options);
  const auto is_known = [&] { return is_familiar(steps.unchecked(baseline), threads, bank); };
  const StepTiming timing = choose_step_timing(guard, budget, route.stages, is_known);
  report.optimizations = timing == StepTiming::kRaces
                             ? steps.one_by_one(guard, budget, /*laps=*/true, progress)
                             : steps.together(guard, timing == StepTiming::kLaps, progress);
  if (auto step = precision.run(guard, budget, formats_for(options, route.formats)))
    report.optimizations.push_back(*step);

  std::unique_ptr<Build> result;
  std::vector<std::string>& warnings = report.diagnosis.warnings;
  if (is_away) {
    progress.begin("read_bank", kMeasured);
    result = finish_for_device(guard, baseline, options, progress, report);
  } else {
    Tuning tuning(guard, bank, route.workspace, budget, progress);
    tune(tuning, guard, route.stages, progress, report);
    progress.begin("measure", kMeasured);
    result = confirm(guard, baseline, tuning.searched() ? kLongRace : kShortRace, progress, report);
    std::ranges::move(find_slow_references(result->session(), guard.test_set().timed.back()),
                      std::back_inserter(warnings));
  }
  report.memory = precision.footprints().measure(result->program(), guard.test_set().timed.back());
  std::ranges::copy(progress.warnings(), std::back_inserter(warnings));
  report_import(source.notes, report);
  precision.describe(*result->program(), guard.test_set().timed.back(), report);
  describe_job(report, options, *result->program());
  if (source.exported && !is_away) source.exported->compare(source.part, *result, progress, report);
  report.seconds = timer.seconds();
  Model model = ModelAccess::make(result->program(), report.source.files, source.metadata);
  progress.finish();
  return {std::move(model), std::move(report)};
}

Model run_conversion(OpenedSource source, const Options& given, Progress& progress) {
  const Options options = options_for(source, given, progress);
  if (const std::string doubt = Bank::doubt(options.bank); !doubt.empty()) progress.warn(doubt);
  if (options.device == Device::kGpu) {
    take_in(source, /*runs=*/true, options, progress);
    return gpu::convert_for_gpu(std::move(source), options, progress);
  }
  Bank bank(Bank::locate(options.bank));
  std::shared_ptr<const Program> program;
  if (options.test_data.empty() && !options.max_error && options.level == Level::kLossless &&
      !options.calib_data) {
    program = convert_unchecked(source, options, bank, progress);
  } else {
    program = convert_checked(source, options, bank, progress);
  }
  progress.finish();
  return ModelAccess::make(std::move(program), source.info.files, source.metadata);
}

Optimized optimize(const Source& source, const Options& options) {
  Progress progress(options);
  return run_pipeline(import_source(source, options, progress), options, {}, progress);
}

Model convert(const Source& source, const Options& options) {
  Progress progress(options);
  return run_conversion(import_source(source, options, progress), options, progress);
}

}  // namespace burnish
