#include "optimize/source_options.h"

#include <algorithm>

#include "base/format.h"
#include "ir/elements.h"
#include "optimize/samples.h"
#include "optimize/words.h"
#include "runtime/inputs.h"

namespace burnish {
namespace {

std::vector<InputShapes> shapes_in(const std::vector<Sample>& samples) {
  std::vector<InputShapes> inputs;
  for (const Sample& sample : samples) {
    for (size_t i = 0; i < sample.tensors.size(); ++i) {
      const bool is_named = i < sample.names.size() && sample.names[i] != cat("arr_{}", i);
      const std::string name = is_named ? sample.names[i] : cat("input_{}", i);
      auto input = std::ranges::find(inputs, name, &InputShapes::name);
      if (input == inputs.end()) input = inputs.insert(input, {.name = name});
      const Shape& shape = sample.tensors[i].shape();
      if (std::ranges::count(input->shapes, shape) == 0) input->shapes.push_back(shape);
    }
  }
  return inputs;
}

// Null if there is none, which is for conform_samples() to say.
const Value* input_for(const Graph& graph, const Sample& sample, size_t index) {
  if (index < sample.names.size() && !are_placeholder_names(graph, sample.names)) {
    return find_input(graph, sample.names[index]);
  }
  return index < graph.inputs.size() ? &graph[graph.inputs[index]] : nullptr;
}

void cast_to_bytes(const Graph& graph, Sample& sample, Progress& progress) {
  for (size_t i = 0; i < sample.tensors.size(); ++i) {
    Tensor& tensor = sample.tensors[i];
    const Value* input = input_for(graph, sample, i);
    if (!input || input->type.dtype != DType::kUint8 || !is_float(tensor.dtype())) continue;
    const auto fits = [](double value) { return value >= 0 && value < 256; };
    if (!std::ranges::all_of(to_doubles(tensor), fits)) continue;
    progress.warn(cat(
        "input '{}' takes uint8, so its {} test data was cast, which drops fractions; pass uint8 "
        "data, from 0 to 255",
        input->name, tensor.dtype()));
    tensor = converted(tensor, DType::kUint8);
  }
}

}  // namespace

ImportOptions import_options(const Options& options) {
  return {.inputs = options.inputs,
          .outputs = options.outputs,
          .weights = options.weights,
          .signature = options.signature,
          .tags = options.tags,
          .shapes = options.shapes.empty() ? shapes_in(options.test_data) : options.shapes};
}

Options suit_options(Options options, const Graph& graph, const ImportNotes& notes,
                     Progress& progress) {
  for (const std::string& warning : notes.warnings) progress.warn(warning);
  const bool has_data = !options.test_data.empty() || options.calib_data;
  if (options.shapes.empty() && !has_data) options.shapes = notes.usual_shapes;
  for (Sample& sample : options.test_data) cast_to_bytes(graph, sample, progress);
  return options;
}

void report_import(const ImportNotes& notes, Report& report) {
  auto place = report.optimizations.begin();
  for (const ImportStep& step : notes.steps) {
    StepReport row = {step.name, step.summary, StepStatus::kIneffective, "found nothing to change"};
    if (step.changes > 0) {
      row.status = StepStatus::kEffective;
      row.why =
          (step.detail.empty() ? count_of(step.changes, "change") : step.detail) + ", on import";
      row.changes = step.changes;
    }
    place = report.optimizations.insert(place, std::move(row)) + 1;
  }
}

}  // namespace burnish
