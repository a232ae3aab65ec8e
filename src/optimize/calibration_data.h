// The user's calibration data, read once and one sample at a time.
#pragma once

#include <optional>
#include <vector>

#include "burnish/optimize.h"
#include "optimize/progress.h"
#include "precision/job.h"

namespace burnish {

class CalibrationData {
 public:
  // Reads the first few samples, so that bad data is refused before the work starts. Errors name
  // the sample.
  CalibrationData(SampleStream stream, const Graph& graph);

  // Hands those first samples over to be the test data. They then calibrate only if the rest are
  // too few, since ranges always suit the samples that they came from.
  const std::vector<Sample>& lend_for_tests();

  // Returns the number of samples shown. Its errors, and the stream's, stop the job.
  int show(const Graph& graph, const PrecisionJob::SampleVisitor& visit, Progress& progress);

 private:
  std::optional<Sample> next(const Graph& graph);

  SampleStream stream_;
  int read_ = 0;
  std::vector<Sample> head_;
  bool is_lent_ = false;
};

// Nothing unless the level calibrates. Warns of a metric or data that it has no use for. If
// `options` have no test data, they borrow it.
std::optional<CalibrationData> open_calibration_data(Options& options, const Graph& graph,
                                                     Progress& progress);

}  // namespace burnish
