// A GPU job's steps to float16 and to int8. Each starts from the lossless graph, is searched for
// accuracy on the CUDA provider, whose sessions are quick to open, and then races the best so far.
#pragma once

#include <optional>

#include "optimize/calibration_data.h"
#include "optimize/gpu/tuner.h"
#include "precision/precision.h"

namespace burnish::gpu {

class PrecisionSteps {
 public:
  // Comes before the baseline is run. Throws if the calibration data starts badly.
  PrecisionSteps(const Graph& graph, Options options, Progress& progress);

  // The job's options, with calibration samples as the test data if it had none.
  const Options& options() const { return options_; }

  // Nothing at the lossless level. From here on, the guard allows the level's error.
  std::optional<StepReport> try_float16(Guard& guard, Tuner& tuner);
  // Follows that. Only TensorRT computes in int8.
  StepReport try_int8(Guard& guard, Tuner& tuner);

  // For the graph that the job ended with.
  void describe(const Graph& result, const Tensors& sample, Report& report) const;

 private:
  using Lowerer = Lowered (*)(const Graph&, const PrecisionJob&);

  void lower(Lowerer lowerer, const Settings& settings, Guard& guard, Tuner& tuner,
             StepReport& step);
  PrecisionJob make_job(Guard& guard);

  Options options_;
  Progress& progress_;
  std::optional<CalibrationData> calibration_data_;
  int calibration_samples_ = 0;
  Recipe lossless_;
  Lowered kept_;  // Without its graph.
};

}  // namespace burnish::gpu
