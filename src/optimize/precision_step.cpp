#include "optimize/precision_step.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "base/format.h"
#include "base/timer.h"
#include "ir/elements.h"
#include "ir/walk.h"
#include "ops/lowered.h"
#include "optimize/edge.h"
#include "optimize/examiner.h"
#include "optimize/layer_report.h"
#include "optimize/options.h"
#include "optimize/words.h"
#include "precision/census.h"
#include "precision/quantized.h"

namespace burnish {
namespace {

constexpr std::string_view kName = "lower_precision";
constexpr std::string_view kSummary = "uses 16 or 8 bits where that is faster and accurate enough";

struct Phase {
  std::string_view name;
  double until;
};

// In the order of PrecisionPhase.
constexpr Phase kPhases[] = {{"calibrate", 29}, {"time_precision", 33}, {"guard_accuracy", 38}};

// The share of the budget that racing the layers may take.
constexpr double kTimingShare = 0.15;
// Tuning changes how sums round, which must not tip the model over the error budget.
constexpr double kUsableError = 0.95;

int count_at(const Lowered& lowered, Precision precision) {
  return static_cast<int>(std::ranges::count(lowered.layers, precision, &LayerOutcome::precision));
}

int count_lowered(const Lowered& lowered) {
  return static_cast<int>(lowered.layers.size()) - count_at(lowered, Precision::kFloat32);
}

// Such as a stand-in of all zeros: no tensor has two different elements.
bool is_blank(const Tensors& sample) {
  const auto is_uniform = [](const Tensor& tensor) {
    const std::vector<double> values = to_doubles(tensor);
    return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
  };
  return std::ranges::all_of(sample, is_uniform) &&
         std::ranges::any_of(sample, [](const Tensor& tensor) { return tensor.size() > 1; });
}

// Where lowering turns float16 weights into float32.
std::string find_widening(const Program& program) {
  const int in_kernel = count_nodes(program.lowered(), [](const Graph& graph, const Node& node) {
    const bool looks_up = node.op == "Gather";
    const Tensor* weights = graph.constant(node.input(looks_up ? 0 : 1));
    return (looks_up || is_lowered(node.op)) && weights && weights->dtype() == DType::kFloat16;
  });
  if (in_kernel == 0) return "at load";
  return cat("in the kernel for {}, and otherwise at load", count_of(in_kernel, "layer"));
}

}  // namespace

PrecisionStep::PrecisionStep(const OpenedSource& source, Options options, Progress& progress)
    : options_(std::move(options)),
      progress_(progress),
      footprints_(plans_for_device(options_)),
      was_lowered_before_(source.is_offline() && (is_quantized(source.recipe.graph) ||
                                                  has_16_bit_weights(source.recipe.graph))) {
  const bool has_test_data = !options_.test_data.empty();
  calibration_data_ = open_calibration_data(options_, source.recipe.graph, progress);
  borrows_test_data_ = calibration_data_ && !has_test_data;
  if (calibration_data_) {
    source_ = CalibrationSource::kCalibrationData;
  } else if (has_test_data) {
    source_ = CalibrationSource::kTestData;
  }
}

std::optional<StepReport> PrecisionStep::run(Guard& guard, Budget& budget, NumberFormats formats) {
  if (options_.level == Level::kLossless) return std::nullopt;
  guard.allow(std::max(guard.accuracy().budget, level_budget(options_)));
  StepReport step = {std::string(kName), std::string(kSummary)};
  if (was_lowered_before_) {
    step.why = "the offline source has its precision already; start from the original to change it";
    progress_.warn(step.why);
    return step;
  }

  if (options_.metric)
    guard.hold_to(options_.metric, options_.max_drop.value_or(Options::kDefaultDrop));
  run_search(guard, options_, progress_, step, [&] { step = search(guard, budget, formats); });
  if (step.status == StepStatus::kReverted) {
    progress_.warn(cat("the model is left lossless: {}", step.why));
  } else {
    warn_of_weak_spots(guard);
  }
  return step;
}

StepReport PrecisionStep::search(Guard& guard, Budget& budget, NumberFormats formats) {
  PrecisionJob job = make_job(guard, budget, formats);
  if (!job.schedule.allows(kSpendMemory)) {
    job.peak_bytes = [&](const Graph& variant) {
      return footprints_.measure(job.build(variant), guard.test_set().timed.back()).peak_bytes();
    };
  }
  Timer in_phase;
  job.begin = [&](PrecisionPhase phase) {
    const double seconds = std::exchange(in_phase, {}).seconds();
    if (phase == PrecisionPhase::kGuarding && job.timing.seconds > 0) budget.spend(seconds);
    const Phase& next = kPhases[static_cast<size_t>(phase)];
    progress_.begin(next.name, next.until);
  };
  lowered_ = lower_precision(guard.recipe().graph, job);

  const int changes = count_lowered(lowered_);
  const auto apply = [&](Recipe& recipe) {
    Graph graph = std::exchange(lowered_.graph, {});
    if (changes > 0) recipe.graph = std::move(graph);
    return changes;
  };
  Trial trial = {.laps = true};
  if (job.timing.seconds > 0) trial.rules = kShortRace;
  StepReport step = guard.attempt({kName, kSummary, apply}, trial);
  if (changes == 0 && lowered_.restored > 0) {
    step.status = StepStatus::kReverted;
    step.why =
        cat("no layer can be lowered within the {} budget; allow more with {}",
            options_.metric ? "metric's" : "error", options_.metric ? "max_drop" : "max_error");
  }
  return step;
}

PrecisionJob PrecisionStep::make_job(Guard& guard, const Budget& budget, NumberFormats formats) {
  const TestSet& tests = guard.test_set();
  PrecisionJob job = {.level = options_.level,
                      .formats = formats,
                      .schedule = guard.recipe().schedule,
                      .threads = guard.threads(),
                      .calibrate = [&](const auto& visit) { calibrate(guard, visit); },
                      .source = source_,
                      .method = options_.calibration,
                      .timing = {.samples = tests.timed},
                      .tick = [this] { progress_.advance(); }};
  if (guard.seconds_to_race(kShortRace) < budget.left(1) / 2) {
    job.timing.seconds = kTimingShare * budget.total();
    job.timing.progress = [this](double fraction) { progress_.advance(fraction); };
  }
  job.examiner = make_examiner(guard, guard.recipe(), options_, kUsableError);
  return job;
}

void PrecisionStep::calibrate(const Guard& guard, const PrecisionJob::SampleVisitor& visit) {
  if (calibration_data_) {
    calibration_samples_ = calibration_data_->show(guard.recipe().graph, visit, progress_);
    return;
  }
  // The user's own come first.
  std::span<const Tensors> samples = guard.test_set().samples;
  if (!options_.test_data.empty()) samples = samples.first(options_.test_data.size());
  for (const Tensors& sample : samples) {
    progress_.advance(calibration_samples_++ / static_cast<double>(samples.size()));
    visit(sample);
  }
}

void PrecisionStep::warn_of_weak_spots(const Guard& guard) const {
  if (count_lowered(lowered_) == 0) return;
  if (source_ == CalibrationSource::kGenerated && !options_.metric) {
    progress_.warn(
        "precision was lowered and checked on generated data alone, which is a weak check; give "
        "real test data");
  } else if (!options_.metric && std::ranges::all_of(guard.test_set().samples, is_blank)) {
    progress_.warn(
        "precision was lowered and checked on blank samples alone, which is a weak check; give "
        "real data");
  }
  if (source_ == CalibrationSource::kTestData &&
      std::ranges::any_of(lowered_.layers, &LayerOutcome::is_static)) {
    progress_.warn(
        "convolutions were calibrated on the test data, which flatters the check; give "
        "calibration data too");
  }
  const auto needs_data = std::ranges::count(lowered_.layers, kNeedsData, &LayerOutcome::why);
  if (needs_data > 0) {
    progress_.warn(cat("int8 needs calibration data for {}", count_of(needs_data, "convolution")));
  } else if (options_.level == Level::kInt8 && count_at(lowered_, Precision::kInt8) == 0 &&
             !is_quantized(guard.recipe().graph)) {
    const auto largest =
        std::ranges::max_element(lowered_.layers, {}, &LayerOutcome::multiply_adds);
    progress_.warn(cat("no layer went to int8; the largest, '{}', stays higher since {}",
                       largest->origin.node, largest->why));
  }
}

void PrecisionStep::describe(const Program& result, const Tensors& sample, Report& report) const {
  const Census census = take_census(result.graph(), sample);
  PrecisionReport& precision = report.precision;
  precision.int8_share = share_in(census, census.int8);
  precision.bfloat16_share = share_in(census, census.bfloat16);
  if (has_16_bit_weights(result.graph())) {
    precision.half_format = census.bfloat16 > 0 ? "bfloat16" : "float16";
    if (census.bfloat16 == 0) precision.widened = find_widening(result);
  }
  if (borrows_test_data_) report.diagnosis.test_data_info += "; taken from the calibration data";

  const auto step = std::ranges::find(report.optimizations, kName, &StepReport::name);
  const bool is_undone = step != report.optimizations.end() && step->changes > 0 &&
                         step->status == StepStatus::kReverted;
  std::vector<LayerOutcome> layers = lowered_.layers;
  if (is_undone) {
    for (LayerOutcome& layer : layers) {
      layer.precision = Precision::kFloat32;
      layer.why = "the step was reverted";
    }
  }
  report_layers(layers, lowered_.goal, census, options_.device, report);
  if (is_undone || count_at(lowered_, Precision::kInt8) == 0) return;
  precision.evened_inputs = lowered_.evened_inputs;
  if (std::ranges::any_of(lowered_.layers, &LayerOutcome::is_static)) {
    precision.calibration = to_string(options_.calibration);
    precision.calibration_samples = calibration_samples_;
  }
}

std::string PrecisionStep::summary() const {
  return cat("{} of {} at {}{}", count_at(lowered_, lowered_.goal),
             count_of(std::ssize(lowered_.layers), "layer"),
             precision_name(lowered_.goal, options_.device),
             lowered_.restored > 0 ? cat(", {} kept higher for accuracy", lowered_.restored) : "");
}

}  // namespace burnish
