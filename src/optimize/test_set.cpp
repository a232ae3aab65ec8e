#include "optimize/test_set.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "optimize/generate.h"
#include "optimize/words.h"

namespace burnish {
namespace {

constexpr int kGeneratedSamples = 3;
// Each one takes a share of the tuning budget. Other shapes borrow from the nearest.
constexpr size_t kMaxTimedShapes = 8;

void record_answers(TestSet& set, Session& baseline, const std::vector<Sample>& user_data,
                    Progress& progress) {
  for (size_t i = 0; i < set.samples.size(); ++i) {
    progress.advance(static_cast<double>(i) / static_cast<double>(set.samples.size()));
    try {
      const std::span<const Tensor> outputs = baseline.run(set.samples[i]);
      set.oracle.expect(set.samples[i], {outputs.begin(), outputs.end()});
    } catch (const Error&) {
      rethrow_with_context(user_data.empty() ? "generated data" : label_of(user_data[i], i));
    }
  }
}

void diagnose_data(TestSet& set, const Graph& graph) {
  std::vector<std::string> shapes;
  for (const Tensors& sample : set.timed) shapes.push_back(describe_inputs(graph, sample));
  Diagnosis& diagnosis = set.diagnosis;
  diagnosis.test_data_info =
      cat("{}, timed on {}", count_of(std::ssize(set.samples), "sample"), join(shapes, "; "));

  const size_t distinct = distinct_shapes(set.samples, set.samples.size()).size();
  diagnosis.shape_variation = set.timed.size() > 1 ? "dynamic" : "static";
  if (distinct > kMaxTimedShapes) {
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

TestSet make_test_set(Oracle oracle, Session& baseline, const std::vector<Sample>& user_data,
                      Progress& progress) {
  const Graph& graph = baseline.program().graph();
  TestSet set = {.oracle = std::move(oracle)};
  if (user_data.empty()) {
    GeneratedData data = generate_data(baseline, kGeneratedSamples);
    set.samples = std::move(data.samples);
    set.timed = {set.samples.front()};
    set.diagnosis.test_data_source = "generated";
    if (!data.warning.empty()) set.diagnosis.warnings.push_back(data.warning);
  } else {
    set.samples = conform_samples(graph, user_data);
    set.timed = distinct_shapes(set.samples, kMaxTimedShapes);
    set.diagnosis.test_data_source = "user provided";
  }
  record_answers(set, baseline, user_data, progress);
  diagnose_data(set, graph);
  return set;
}

}  // namespace burnish
