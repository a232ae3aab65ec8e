// The data that a job is judged on, and the baseline's answers to it.
#pragma once

#include <vector>

#include "burnish/optimize.h"
#include "optimize/accuracy.h"
#include "optimize/progress.h"
#include "runtime/session.h"

namespace burnish {

struct TestSet {
  std::vector<Tensors> samples;
  // The baseline's outputs for each.
  std::vector<Tensors> answers;
  // One sample for each set of shapes that is timed and tuned.
  std::vector<Tensors> timed;
  Oracle oracle;
  Diagnosis diagnosis;
};

// `baseline` runs the oracle's probed graph. Validates the user's data, and generates some for the
// shapes to tune that it lacks.
TestSet make_test_set(Oracle oracle, Session& baseline, const Options& options, Progress& progress);

}  // namespace burnish
