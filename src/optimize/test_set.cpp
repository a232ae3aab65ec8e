#include "optimize/test_set.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "optimize/edge.h"
#include "optimize/generate.h"
#include "optimize/words.h"

namespace burnish {
namespace {

constexpr int kGeneratedSamples = 3;
// Of the shapes that only the data suggests. Each takes a share of the tuning budget, and other
// shapes borrow from the nearest.
constexpr size_t kMaxTimedShapes = 8;

void add_user_data(TestSet& set, Session& baseline, const std::vector<Sample>& user_data,
                   Progress& progress) {
  set.samples = conform_samples(baseline.program().graph(), user_data);
  for (size_t i = 0; i < set.samples.size(); ++i) {
    progress.advance(static_cast<double>(i) / static_cast<double>(set.samples.size()));
    try {
      const std::span<const Tensor> outputs = baseline.run(set.samples[i]);
      set.answers.emplace_back(outputs.begin(), outputs.end());
    } catch (const Error&) {
      rethrow_with_context(label_of(user_data[i], i));
    }
  }
}

void add_generated(TestSet& set, GeneratedData data) {
  set.timed.push_back(data.samples.front());
  std::ranges::move(data.samples, std::back_inserter(set.samples));
  std::ranges::move(data.answers, std::back_inserter(set.answers));
  std::vector<std::string>& warnings = set.diagnosis.warnings;
  if (!data.warning.empty() && std::ranges::find(warnings, data.warning) == warnings.end()) {
    warnings.push_back(data.warning);
  }
}

bool has_shapes(const Tensors& sample, const StatedShapes& shapes) {
  const auto agree = [](int64_t stated, int64_t size) {
    return stated == kOpenSize || stated == size;
  };
  return std::ranges::equal(shapes, sample, [&](const auto& shape, const Tensor& tensor) {
    return !shape || std::ranges::equal(*shape, tensor.shape(), agree);
  });
}

// Gives each point a timed sample: the user's own if one has its shapes.
void cover(TestSet& set, Session& baseline, const std::vector<TuningPoint>& points,
           Progress& progress) {
  const std::vector<Tensors> own = set.samples;
  for (const TuningPoint& point : points) {
    progress.advance();
    const auto found = std::ranges::find_if(
        own, [&](const Tensors& sample) { return has_shapes(sample, point.shapes); });
    if (found != own.end()) {
      set.timed.push_back(*found);
    } else {
      add_generated(set,
                    generate_data(baseline, set.samples.empty() ? kGeneratedSamples : 1, point));
    }
  }
  set.timed = distinct_shapes(set.timed, set.timed.size());
}

void diagnose_data(TestSet& set, const Graph& graph, const Options& options) {
  std::vector<std::string> shapes;
  for (const Tensors& sample : set.timed) shapes.push_back(describe_inputs(graph, sample));
  Diagnosis& diagnosis = set.diagnosis;
  const bool is_away = plans_for_device(options);
  diagnosis.test_data_info = cat("{}, {} on {}", count_of(std::ssize(set.samples), "sample"),
                                 is_away ? "checked" : "timed", join(shapes, "; "));

  if (const size_t own = options.test_data.size(); own > 0 && own < set.samples.size()) {
    diagnosis.test_data_info +=
        cat("; {} generated for the stated shapes", set.samples.size() - own);
  }

  const size_t distinct = distinct_shapes(set.samples, set.samples.size()).size();
  diagnosis.shape_variation = set.timed.size() > 1 ? "dynamic" : "static";
  if (!is_away && options.shapes.empty() && distinct > kMaxTimedShapes) {
    diagnosis.warnings.push_back(
        cat("the samples have {} different shapes; all were checked, and "
            "{} were timed",
            distinct, set.timed.size()));
  }
  for (const std::string& name : set.oracle.outputs_with_nan()) {
    diagnosis.warnings.push_back(
        cat("output '{}' holds NaN even before optimization, so the "
            "accuracy check says little; give data that suits the model",
            name));
  }
}

}  // namespace

TestSet make_test_set(Oracle oracle, Session& baseline, const Options& options,
                      Progress& progress) {
  const Graph& graph = baseline.program().graph();
  TestSet set = {.oracle = std::move(oracle)};
  const std::vector<TuningPoint> points = tuning_points(graph, options.shapes);
  add_user_data(set, baseline, options.test_data, progress);
  if (!points.empty()) {
    cover(set, baseline, points, progress);
  } else if (set.samples.empty()) {
    add_generated(set, generate_data(baseline, kGeneratedSamples));
  } else {
    set.timed = distinct_shapes(set.samples, kMaxTimedShapes);
  }
  for (size_t i = 0; i < set.samples.size(); ++i) set.oracle.expect(set.samples[i], set.answers[i]);
  set.diagnosis.test_data_source = options.test_data.empty() ? "generated" : "user provided";
  diagnose_data(set, graph, options);
  return set;
}

}  // namespace burnish
