#include "optimize/report_view.h"

#include <algorithm>
#include <map>

#include "base/format.h"
#include "optimize/accuracy.h"
#include "optimize/measure.h"
#include "optimize/words.h"

namespace burnish {
namespace {

// In the order of StepStatus.
constexpr std::string_view kStatusNames[] = {"effective", "ineffective", "reverted", "skipped"};
constexpr Tone kStatusTones[] = {Tone::kGood, Tone::kQuiet, Tone::kBad, Tone::kQuiet};

Tone tone_of(const StepReport& step) {
  const Tone tone = kStatusTones[static_cast<size_t>(step.status)];
  return tone == Tone::kGood && !step.timing ? Tone::kPlain : tone;
}

std::string gain(const Timing& timing) { return cat("{:.2f}x", timing.speedup()); }

std::string verdict(const Timing& overall) {
  // A difference this large would have been significant on a quiet machine.
  constexpr double kLarge = 1.1;
  if (is_faster(overall)) return cat("runs {} faster", gain(overall));
  const bool is_large = overall.speedup() > kLarge || overall.speedup() < 1 / kLarge;
  return is_large && !overall.significant ? "gave times too noisy to tell a gain"
                                          : "gained nothing beyond noise";
}

std::string error_text(double error) { return error == 0 ? "0" : cat("{:.1e}", error); }

std::string accuracy_line(const Accuracy& accuracy) {
  const OutputError worst = worst_of(accuracy.outputs);
  if (worst.error == 0) return "the same answers as before";
  if (const std::optional<MetricScores>& metric = accuracy.metric) {
    return cat("the metric went from {:g} to {:g}, and may drop by {:g}; largest error {} in '{}'",
               metric->lossless, metric->result, metric->max_drop, error_text(worst.error),
               worst.name);
  }
  return cat("largest error {} in '{}', within the budget of {:g}", error_text(worst.error),
             worst.name, accuracy.budget);
}

std::string framework_line(const std::string& framework, const PartReport& part) {
  return cat("{} the speed of {}: {} -> {}, with an error of {}", gain(part.timing), framework,
             milliseconds(part.timing.before_ms), milliseconds(part.timing.after_ms),
             error_text(worst_of(part.errors).error));
}

// Empty if all is in float32.
std::string precision_line(const PrecisionReport& precision) {
  std::vector<std::string> parts;
  if (precision.int8_share > 0) {
    parts.push_back(percent(precision.int8_share) + " of the multiply-adds in int8");
  }
  if (!precision.calibration.empty()) {
    parts.push_back(cat("{} ranges from {}", precision.calibration,
                        count_of(precision.calibration_samples, "sample")));
  }
  if (precision.bfloat16_share > 0) {
    parts.push_back(percent(precision.bfloat16_share) + " of the multiply-adds in bfloat16");
  }
  if (!precision.widened.empty()) {
    parts.push_back(cat("{} weights, widened {}", precision.half_format, precision.widened));
  }
  return join(parts, "; ");
}

// One for each reason that layers have for their higher precision.
std::vector<std::string> kept_lines(const PrecisionReport& precision) {
  constexpr size_t kMostNames = 3;
  std::map<std::string_view, std::vector<std::string_view>> names;
  for (const LayerReport& layer : precision.layers) {
    if (!layer.why.empty()) names[layer.why].push_back(layer.name);
  }
  std::vector<std::string> lines;
  for (const auto& [why, all] : names) {
    const size_t shown = std::min(all.size(), kMostNames);
    lines.push_back(cat("{}{}: {}", join(std::span(all).first(shown), ", "),
                        shown < all.size() ? cat(" and {} more", all.size() - shown) : "", why));
  }
  return lines;
}

}  // namespace

std::string_view to_string(StepStatus status) { return kStatusNames[static_cast<size_t>(status)]; }

std::string title_of(const ModelInfo& info) {
  if (info.path.empty()) return info.title.empty() ? "The model" : info.title;
  return info.path.substr(info.path.rfind('/') + 1);
}

std::string headline(const Report& report) {
  if (report.planned_for) {
    return cat("{} is planned for an Arm64 device, and was not timed there",
               title_of(report.source));
  }
  const Timing& overall = report.overall;
  return cat("{} {}: {} -> {}", title_of(report.source), verdict(overall),
             milliseconds(overall.before_ms), milliseconds(overall.after_ms));
}

std::string where_run(const Hardware& hardware) {
  if (!hardware.gpu.empty()) return cat("{} ({})", hardware.gpu, hardware.gpu_runtime);
  return cat("{} on {} ({})", count_of(hardware.threads, "thread"), hardware.cpu, hardware.isa);
}

std::string byline(const Report& report) {
  if (report.planned_for) {
    return cat("Checked on {} ({}), in {:.1f} s", report.hardware.cpu, report.hardware.isa,
               report.seconds);
  }
  return cat("{}, optimized in {:.1f} s", where_run(report.hardware), report.seconds);
}

bool changed_nothing(const StepReport& step) {
  // Tuning takes most of the job's time, so what it tried is always worth a row.
  return step.status == StepStatus::kIneffective && step.changes == 0 && !step.bank;
}

Table step_table(const Report& report, bool brief) {
  Table table = {{"Step", "Before", "After", "Gain", "Status", "Why"}, "lrrrll"};
  for (const StepReport& step : report.optimizations) {
    if (brief && changed_nothing(step)) continue;
    const std::optional<Timing>& timing = step.timing;
    table.rows.push_back(
        {{step.name, timing ? milliseconds(timing->before_ms) : "-",
          timing ? milliseconds(timing->after_ms) : "-", timing ? gain(*timing) : "-",
          std::string(to_string(step.status)), step.why},
         tone_of(step)});
  }
  return table;
}

Table shape_table(const Report& report) {
  Table table = {{"Before", "After", "Gain", "Inputs"}, "rrrl"};
  for (const ShapeReport& shape : report.shapes) {
    table.rows.push_back({{milliseconds(shape.timing.before_ms),
                           milliseconds(shape.timing.after_ms), gain(shape.timing), shape.inputs}});
  }
  return table;
}

Table operator_table(const Report& report) {
  Table table = {{"Node", "Operator", "Shapes", "Nodes", "Before", "After", "Choice"}, "lllrrrl"};
  for (const StepReport& step : report.optimizations) {
    for (const OperatorReport& op : step.operators) {
      table.rows.push_back({{op.name, op.op, op.shapes, cat("{}", op.count),
                             milliseconds(op.before_ms), milliseconds(op.after_ms), op.choice}});
    }
  }
  return table;
}

Table accuracy_table(const Report& report) {
  Table table = {{"Output", "Error", "Largest in"}, "lrl"};
  for (const OutputError& output : report.accuracy.outputs) {
    table.rows.push_back({{output.name, error_text(output.error), output.where}});
  }
  return table;
}

Table layer_table(const Report& report) {
  Table table = {{"Node", "Operator", "Precision", "Multiply-adds", "Why no lower"}, "lllrl"};
  for (const LayerReport& layer : report.precision.layers) {
    const std::string how = layer.activations.empty() ? "" : ", " + layer.activations;
    table.rows.push_back(
        {{layer.name, layer.op, layer.precision + how, percent(layer.share), layer.why}});
  }
  return table;
}

Table fact_table(const Report& report) {
  const Diagnosis& diagnosis = report.diagnosis;
  // Several shapes have a table of their own.
  const std::string& info = diagnosis.test_data_info;
  const std::string data = report.shapes.size() > 1 ? info.substr(0, info.find(',')) : info;
  Table table = {.alignment = "ll"};
  const FrameworkReport& framework = report.framework;
  for (const PartReport& part : framework.parts) {
    table.rows.push_back({{framework.parts.size() > 1 ? part.name : "Framework",
                           framework_line(framework.name, part)}});
  }
  if (!framework.stays.empty()) table.rows.push_back({{"In PyTorch", join(framework.stays, "; ")}});
  table.rows.push_back({{"Accuracy", accuracy_line(report.accuracy)}});
  if (const std::string line = precision_line(report.precision); !line.empty()) {
    table.rows.push_back({{"Precision", line}});
  }
  for (const std::string& line : kept_lines(report.precision)) {
    table.rows.push_back({{"Kept higher", line}});
  }
  table.rows.push_back({{"Graph", cat("{} -> {}, weights {} -> {}", report.source.nodes(),
                                      count_of(report.optimized_nodes, "node"),
                                      byte_count(report.source.weight_bytes),
                                      byte_count(report.optimized_weight_bytes))}});
  if (const PeakMemory& memory = report.memory; report.hardware.gpu.empty()) {
    table.rows.push_back(
        {{"Peak memory",
          cat("{}: {} of weights, and {} for each caller", byte_count(memory.peak_bytes()),
              byte_count(memory.weight_bytes), byte_count(memory.working_bytes))}});
  }
  table.rows.push_back({{"Test data", cat("{}, {}", diagnosis.test_data_source, data)}});
  for (const std::string& warning : diagnosis.warnings) {
    table.rows.push_back({{"Warning", warning}, Tone::kBad});
  }
  return table;
}

}  // namespace burnish
