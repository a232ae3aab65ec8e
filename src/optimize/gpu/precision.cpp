#include "optimize/gpu/precision.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/format.h"
#include "optimize/logits.h"
#include "optimize/options.h"
#include "precision/census.h"
#include "precision/gpu_formats.h"

namespace burnish::gpu {
namespace {

// Another provider rounds its sums otherwise, which must not tip the model over the error budget.
constexpr double kSearchedError = 0.9;
// Where a metric has accepted a larger error, later steps may add this much to it.
constexpr double kMetricLeeway = 1.25;

std::string_view name_of(Precision precision) {
  if (precision == Precision::kFloat32) return "float32";
  return precision == Precision::kInt8 ? "int8" : "float16";
}

}  // namespace

PrecisionSteps::PrecisionSteps(const Graph& graph, Options options, Progress& progress)
    : options_(std::move(options)), progress_(progress) {
  if (options_.metric && options_.level == Level::kLossless) {
    progress.warn("the metric is not used, since the lossless level lowers no precision");
  }
  if (!options_.calib_data) return;
  if (options_.level != Level::kInt8) {
    progress.warn("calib_data is not used, since only the level int8 calibrates");
    return;
  }
  calibration_data_.emplace(options_.calib_data, graph);
  if (options_.test_data.empty()) options_.test_data = calibration_data_->lend_for_tests();
}

std::optional<StepReport> PrecisionSteps::try_float16(Guard& guard, Tuner& tuner) {
  if (options_.level == Level::kLossless) return std::nullopt;
  lossless_ = guard.recipe();
  guard.allow(std::max(guard.accuracy().budget, level_budget(options_)));
  if (options_.metric) {
    guard.hold_to(options_.metric, options_.max_drop.value_or(Options::kDefaultDrop));
  } else if (options_.test_data.empty()) {
    progress_.warn(
        "lower precision is checked on generated data alone, which is a weak check; give real test "
        "data");
  }
  StepReport step = {"lower_precision", "computes layers in float16 where that is accurate enough"};
  if (is_quantized(lossless_.graph) || computes_in_16_bits(lossless_.graph)) {
    step.why = "the model has its precision already";
  } else {
    lower(lower_to_float16, tuner.best(), guard, tuner, step);
  }
  return step;
}

StepReport PrecisionSteps::try_int8(Guard& guard, Tuner& tuner) {
  StepReport step = {"lower_to_int8",
                     "quantizes layers for TensorRT where that is accurate enough"};
  Settings settings = tuner.best();
  // The layers that stay float32 in the graph would otherwise undo the gain.
  settings.tensorrt = settings.int8 = settings.float16 = settings.tf32 = true;
  if (is_quantized(lossless_.graph) || computes_in_16_bits(lossless_.graph)) {
    step.why = "the model has its precision already";
    return step;
  }
  step.why = options_.test_data.empty() ? "it needs calibration data" : tuner.obstacle_to(settings);
  if (step.why.empty()) lower(lower_to_symmetric_int8, settings, guard, tuner, step);
  if (step.status != StepStatus::kEffective) {
    progress_.warn(cat("no layer went to int8: {}", step.why));
  } else if (!calibration_data_) {
    progress_.warn(
        "layers were calibrated on the test data, which flatters the check; give calibration data "
        "too");
  }
  return step;
}

void PrecisionSteps::lower(Lowerer lowerer, const Settings& settings, Guard& guard, Tuner& tuner,
                           StepReport& step) {
  const double allowed = guard.accuracy().budget;
  const bool metric_alone = options_.metric && !options_.max_error;
  if (metric_alone) guard.allow(std::numeric_limits<double>::infinity());
  try {
    Lowered lowered = lowerer(lossless_.graph, make_job(guard));
    const Graph graph = std::exchange(lowered.graph, {});
    const auto count = static_cast<int>(
        std::ranges::count(lowered.layers, lowered.goal, &LayerOutcome::precision));
    if (count == 0) {
      step.status = lowered.restored > 0 ? StepStatus::kReverted : StepStatus::kIneffective;
      step.why = lowered.restored > 0 ? "no layer can be lowered within the budget"
                                      : "found nothing to change";
    } else {
      const auto changes = [count](Recipe&) { return count; };
      step = tuner.attempt({step.name, step.summary, changes, /*must_win=*/true}, settings, &graph);
    }
    if (step.status == StepStatus::kEffective) kept_ = std::move(lowered);
  } catch (const std::exception& error) {
    if (progress_.stopped()) throw;
    step.status = StepStatus::kReverted;
    step.why = cat("failed: {}", error.what());
  }
  if (metric_alone) {
    guard.allow(std::max(allowed, kMetricLeeway * worst_of(guard.accuracy().outputs).error));
  }
}

PrecisionJob PrecisionSteps::make_job(Guard& guard) {
  const TestSet& tests = guard.test_set();
  // Calibration only watches float32 tensors, and runs on the CPU's kernels.
  PrecisionJob job = {.formats = {.byte_dot = true},
                      .threads = guard.threads(),
                      .source = calibration_data_ ? CalibrationSource::kCalibrationData
                                                  : CalibrationSource::kTestData,
                      .method = options_.calibration,
                      .timing = {.samples = tests.timed},
                      .tick = [this] { progress_.advance(); }};
  job.calibrate = [this, &tests](const PrecisionJob::SampleVisitor& visit) {
    if (calibration_data_) {
      calibration_samples_ = calibration_data_->show(lossless_.graph, visit, progress_);
      return;
    }
    // The user's own come first.
    calibration_samples_ = static_cast<int>(options_.test_data.size());
    for (const Tensors& sample : std::span(tests.samples).first(calibration_samples_))
      visit(sample);
  };

  const bool is_strict = !options_.max_error && !options_.metric;
  const auto error_of = [&tests, logits = is_strict ? find_logits(lossless_.graph)
                                                    : std::vector<size_t>()](const auto& checked) {
    return std::max(worst_of(checked.accuracy.outputs).error,
                    centred_error(logits, checked.results, tests.answers));
  };
  const double unit = std::max(level_budget(options_), std::numeric_limits<double>::min());
  job.examiner.error = [=, this, &guard](const Graph& variant) {
    return error_of(guard.check({variant, lossless_.schedule}, /*with_metric=*/false)) / unit;
  };
  job.examiner.accepts = [=, this, &guard](const Graph& variant) {
    const Guard::Checked checked = guard.check({variant, lossless_.schedule});
    return error_of(checked) <= kSearchedError * checked.accuracy.budget &&
           describe_breach(checked.accuracy).empty();
  };
  return job;
}

void PrecisionSteps::describe(const Graph& result, const Tensors& sample, Report& report) const {
  const Census census = take_census(result, sample);
  const auto share_of = [&](double work) { return census.total > 0 ? work / census.total : 0; };
  PrecisionReport& precision = report.precision;
  precision.int8_share = share_of(census.int8);
  // The last race may have undone every step.
  if (!is_quantized(result) && !computes_in_16_bits(result)) return;
  for (const LayerOutcome& outcome : kept_.layers) {
    precision.layers.push_back({.name = outcome.origin.node,
                                .op = outcome.origin.op,
                                .precision = std::string(name_of(outcome.precision)),
                                .activations = outcome.is_static ? "static" : "",
                                .share = share_of(outcome.multiply_adds),
                                .why = std::string(outcome.why)});
    if (outcome.precision != kept_.goal) {
      report.accuracy.kept_at_higher_precision.push_back(outcome.origin.node);
    }
  }
  if (kept_.goal == Precision::kHalfWeights) precision.half_format = "float16";
  if (kept_.goal != Precision::kInt8) return;
  precision.evened_inputs = kept_.evened_inputs;
  precision.calibration = to_string(options_.calibration);
  precision.calibration_samples = calibration_samples_;
}

}  // namespace burnish::gpu
