#include "optimize/exported/by_parts.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "optimize/pipeline.h"

namespace burnish {
namespace {

Options share_of(const ExportedModel& model, size_t part, Options options) {
  if (!model.is_folder) return options;
  if (options.calib_data || options.metric) {
    unsupported(
        "calibration data and a metric are for a model in one part; give test data, or optimize "
        "the parts' offline models again, each with its own");
  }
  const auto count = static_cast<int>(model.parts.size());
  options.budget /= count;
  if (options.progress) {
    options.progress = [show = options.progress, name = model.parts[part].name, count,
                        done = static_cast<int>(part)](int percent, std::string_view phase) {
      const bool is_end = percent == 100 && done + 1 == count;
      show((100 * done + percent) / count, is_end ? std::string(phase) : cat("{}/{}", name, phase));
    };
  }
  return options;
}

// Names what is in a part's report after the part.
void qualify(Report& report, const std::string& part) {
  const auto rename = [&](std::string& name) { name = cat("{}/{}", part, name); };
  for (StepReport& step : report.optimizations) rename(step.name);
  for (OutputError& output : report.accuracy.outputs) rename(output.name);
  for (std::string& layer : report.accuracy.kept_at_higher_precision) rename(layer);
  for (LayerReport& layer : report.precision.layers) rename(layer.name);
  for (ModelInfo::Port& port : report.source.inputs) rename(port.name);
  for (ModelInfo::Port& port : report.source.outputs) rename(port.name);
  for (ShapeReport& shape : report.shapes) shape.inputs = cat("{}: {}", part, shape.inputs);
}

template <class T>
void append(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

void add(Report& total, const Report& part) {
  // Multiply-adds are not reported, and the baseline's time is the nearest thing to them.
  // Untimed parts go by their weights.
  const auto size_of_work = [](const Report& report) {
    return report.planned_for ? static_cast<double>(report.source.weight_bytes + 1)
                              : report.overall.before_ms;
  };
  const double weight = size_of_work(part) / (size_of_work(total) + size_of_work(part));
  PrecisionReport& precision = total.precision;
  precision.int8_share += weight * (part.precision.int8_share - precision.int8_share);
  precision.bfloat16_share += weight * (part.precision.bfloat16_share - precision.bfloat16_share);
  append(precision.layers, part.precision.layers);

  total.overall += part.overall;
  append(total.optimizations, part.optimizations);
  append(total.shapes, part.shapes);
  total.accuracy.budget = std::max(total.accuracy.budget, part.accuracy.budget);
  append(total.accuracy.outputs, part.accuracy.outputs);
  append(total.accuracy.kept_at_higher_precision, part.accuracy.kept_at_higher_precision);
  for (const std::string& warning : part.diagnosis.warnings) {
    std::vector<std::string>& warnings = total.diagnosis.warnings;
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  }
  append(total.source.inputs, part.source.inputs);
  append(total.source.outputs, part.source.outputs);
  for (const auto& [op, count] : part.source.operators) total.source.operators[op] += count;
  total.source.file_bytes += part.source.file_bytes;
  total.source.weight_bytes += part.source.weight_bytes;
  total.optimized_nodes += part.optimized_nodes;
  total.optimized_weight_bytes += part.optimized_weight_bytes;
  total.memory.weight_bytes += part.memory.weight_bytes;
  total.memory.working_bytes += part.memory.working_bytes;
  total.seconds += part.seconds;
  total.config.budget += part.config.budget;
  append(total.framework.parts, part.framework.parts);
}

}  // namespace

Assembly optimize_by_parts(const Export& exported, const Options& options, Stages stages) {
  const ExportedModel& model = exported.model();
  Assembly assembly;
  for (size_t part = 0; part < model.parts.size(); ++part) {
    const Options own = share_of(model, part, options);
    Progress progress(own);
    Optimized result = run_pipeline(exported.open(own, part), own, {stages}, progress);
    assembly.models.push_back(std::move(result.model));
    if (model.is_folder) qualify(result.report, model.parts[part].name);
    if (assembly.report) {
      add(*assembly.report, result.report);
    } else {
      assembly.report = std::move(result.report);
    }
  }
  return assembly;
}

Assembly convert_by_parts(const Export& exported, const Options& options) {
  Assembly assembly;
  for (size_t part = 0; part < exported.model().parts.size(); ++part) {
    const Options own = share_of(exported.model(), part, options);
    Progress progress(own);
    assembly.models.push_back(run_conversion(exported.open(own, part), own, progress));
  }
  return assembly;
}

}  // namespace burnish
