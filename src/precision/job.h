// What lowering a model's precision needs from the job around it.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "burnish/optimize.h"
#include "precision/formats.h"
#include "runtime/program.h"
#include "tune/tuner.h"

namespace burnish {

// Tries versions of the model on the test data. Each call costs a build.
struct Examiner {
  // The largest error of any output, as a share of the budget.
  std::function<double(const Graph&)> error;
  // Whether the user would take it.
  std::function<bool(const Graph&)> accepts;
  size_t samples = 1;  // That each call runs.
  // Whether less error is worth a little speed even within the budget: any error in logits changes
  // some top answers.
  bool spares_fragile = false;
};

// What calibration runs on. Generated data gives no ranges, and test data only those that
// convolutions cannot do without.
enum class CalibrationSource : uint8_t { kGenerated, kTestData, kCalibrationData };

enum class PrecisionPhase : uint8_t { kCalibrating, kTiming, kGuarding };

struct PrecisionJob {
  using SampleVisitor = std::function<void(std::span<const Tensor>)>;

  Level level = Level::kInt8;
  NumberFormats formats;
  Schedule schedule;
  int threads = 1;

  // Shows each calibration sample to the visitor. It is called once, at the level int8.
  std::function<void(const SampleVisitor&)> calibrate;
  CalibrationSource source = CalibrationSource::kGenerated;
  Calibration method = Calibration::kMse;

  // The samples, the largest last, and the seconds for racing the layers. With no seconds, a
  // formula chooses.
  TuningJob timing;
  Examiner examiner;
  // The memory that a version of the model takes. If this is set, the result takes no more than the
  // lossless model does.
  std::function<int64_t(const Graph&)> peak_bytes;

  // Both may throw to stop the job. `tick` is called often.
  std::function<void(PrecisionPhase)> begin = [](PrecisionPhase) {};
  std::function<void()> tick = [] {};

  bool data_is_real() const { return source != CalibrationSource::kGenerated; }
  std::shared_ptr<const Program> build(Graph graph) const {
    return std::make_shared<const Program>(std::move(graph), schedule, threads, active_isa(), tick);
  }
};

}  // namespace burnish
