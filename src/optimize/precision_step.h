// Lower precision as a step of a job: it gives the search its data and its examiner, hands the
// result to the guard, and tells the user what became of each layer.
#pragma once

#include <optional>
#include <string>

#include "optimize/calibration_data.h"
#include "optimize/footprint.h"
#include "optimize/guard.h"
#include "precision/precision.h"

namespace burnish {

class PrecisionStep {
 public:
  // Comes before the baseline is run. Throws if the calibration data starts badly.
  PrecisionStep(const OpenedSource& source, Options options, Progress& progress);

  // The job's options, with calibration samples as the test data if it had none.
  const Options& options() const { return options_; }
  // It has measured the versions that were tried, and so is the quickest for the result too.
  FootprintMeter& footprints() { return footprints_; }

  // Nothing at the lossless level. From here on, the guard allows the level's error.
  std::optional<StepReport> run(Guard& guard, Budget& budget, NumberFormats formats);

  // For the model that the job ended with. `report` has its steps and its accuracy.
  void describe(const Program& result, const Tensors& sample, Report& report) const;
  // The same in one line, for a job without a report.
  std::string summary() const;

 private:
  PrecisionJob make_job(Guard& guard, const Budget& budget, NumberFormats formats);
  void calibrate(const Guard& guard, const PrecisionJob::SampleVisitor& visit);
  StepReport search(Guard& guard, Budget& budget, NumberFormats formats);
  void warn_of_weak_spots(const Guard& guard) const;

  Options options_;
  Progress& progress_;
  FootprintMeter footprints_;
  bool was_lowered_before_;
  CalibrationSource source_ = CalibrationSource::kGenerated;
  std::optional<CalibrationData> calibration_data_;
  bool borrows_test_data_ = false;
  int calibration_samples_ = 0;
  Lowered lowered_;  // Without its graph.
};

}  // namespace burnish
