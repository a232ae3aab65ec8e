#include "optimize/calibration_data.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "optimize/samples.h"
#include "runtime/signature.h"

namespace burnish {
namespace {

constexpr size_t kHead = 8;
constexpr int kEnoughToCalibrate = 32;

void check_sample(const Graph& graph, const Tensors& tensors) {
  Signature(graph).check(tensors);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!has_nan(tensors[i])) continue;
    fail("input '{}' holds NaN, from which no range can be taken; mend or drop the sample",
         graph[graph.inputs[i]].name);
  }
  const auto is_empty = [](const Tensor& tensor) { return tensor.size() == 0; };
  if (!tensors.empty() && std::ranges::all_of(tensors, is_empty)) {
    fail("is empty ({}); drop the sample", describe_inputs(graph, tensors));
  }
}

}  // namespace

CalibrationData::CalibrationData(SampleStream stream, const Graph& graph)
    : stream_(std::move(stream)) {
  while (head_.size() < kHead) {
    std::optional<Sample> sample = next(graph);
    if (!sample) break;
    // A loader may fill the same buffer again.
    for (Tensor& tensor : sample->tensors) tensor = tensor.clone();
    head_.push_back(std::move(*sample));
  }
  if (head_.empty()) fail("calib_data is empty; give at least one sample, or leave it out");
}

// Its tensors are in the graph's order and types.
std::optional<Sample> CalibrationData::next(const Graph& graph) {
  std::optional<Sample> sample = stream_ ? stream_() : std::nullopt;
  if (!sample) {
    stream_ = nullptr;
    return std::nullopt;
  }
  if (sample->label.empty()) sample->label = cat("calib_data[{}]", read_);
  ++read_;
  Tensors tensors = std::move(conform_samples(graph, {&*sample, 1})[0]);
  try {
    check_sample(graph, tensors);
  } catch (const Error&) {
    rethrow_with_context(sample->label);
  }
  return Sample{std::move(tensors), {}, sample->label};
}

const std::vector<Sample>& CalibrationData::lend_for_tests() {
  is_lent_ = true;
  return head_;
}

int CalibrationData::show(const Graph& graph, const PrecisionJob::SampleVisitor& visit,
                          Progress& progress) {
  int shown = 0;
  const auto show_one = [&](const Sample& sample) {
    // The stream's length is unknown, so the bar only ever nears its end.
    progress.advance(static_cast<double>(shown) / (shown + kEnoughToCalibrate));
    try {
      visit(sample.tensors);
    } catch (const Error&) {
      rethrow_with_context(sample.label);
    }
    ++shown;
  };
  progress.stop_on_error([&] {
    while (const std::optional<Sample> sample = next(graph)) show_one(*sample);
    if (!is_lent_ || shown < kEnoughToCalibrate) std::ranges::for_each(head_, show_one);
  });
  return shown;
}

std::optional<CalibrationData> open_calibration_data(Options& options, const Graph& graph,
                                                     Progress& progress) {
  if (options.metric && options.level == Level::kLossless) {
    progress.warn("the metric is not used, since the lossless level lowers no precision");
  }
  if (!options.calib_data) return std::nullopt;
  if (options.level != Level::kInt8) {
    progress.warn("calib_data is not used, since only the level int8 calibrates");
    return std::nullopt;
  }
  CalibrationData data(options.calib_data, graph);
  if (options.test_data.empty()) options.test_data = data.lend_for_tests();
  return data;
}

}  // namespace burnish
