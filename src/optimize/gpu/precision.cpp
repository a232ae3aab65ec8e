#include "optimize/gpu/precision.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "optimize/examiner.h"
#include "optimize/layer_report.h"
#include "optimize/options.h"
#include "precision/census.h"
#include "precision/gpu_formats.h"

namespace burnish::gpu {
namespace {

// Another provider rounds its sums otherwise, which must not tip the model over the error budget.
constexpr double kSearchedError = 0.9;

}  // namespace

PrecisionSteps::PrecisionSteps(const Graph& graph, Options options, Progress& progress)
    : options_(std::move(options)),
      progress_(progress),
      calibration_data_(open_calibration_data(options_, graph, progress)) {}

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
  run_search(guard, options_, progress_, step, [&] {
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
  });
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
  job.examiner = make_examiner(guard, lossless_, options_, kSearchedError);
  return job;
}

void PrecisionSteps::describe(const Graph& result, const Tensors& sample, Report& report) const {
  const Census census = take_census(result, sample);
  PrecisionReport& precision = report.precision;
  precision.int8_share = share_in(census, census.int8);
  // The last race may have undone every step.
  if (!is_quantized(result) && !computes_in_16_bits(result)) return;
  report_layers(kept_.layers, kept_.goal, census, Device::kGpu, report);
  if (kept_.goal == Precision::kHalfWeights) precision.half_format = "float16";
  if (kept_.goal != Precision::kInt8) return;
  precision.evened_inputs = kept_.evened_inputs;
  precision.calibration = to_string(options_.calibration);
  precision.calibration_samples = calibration_samples_;
}

}  // namespace burnish::gpu
