// Making a model faster.
//
//   auto [model, report] = burnish::optimize("resnet50.onnx");
//   std::cout << report.to_text();
//   model.save("resnet50.burnish");
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "burnish/error.h"
#include "burnish/export.h"
#include "burnish/model.h"
#include "burnish/report.h"
#include "burnish/shapes.h"
#include "burnish/source.h"
#include "burnish/tensor.h"

namespace burnish {

// The lowest precision that layers may get. See docs/precision.md.
enum class Level : uint8_t { kLossless, kFp16, kInt8 };
// kEdge is an Arm64 device with little memory. See docs/targets.md.
enum class Device : uint8_t { kCpu, kEdge, kGpu };
// How an int8 activation's range is chosen: for the least squared error, to hold every value seen,
// or to hold all but the rarest.
enum class Calibration : uint8_t { kMse, kMinMax, kPercentile };

// "lossless" or "NO_LOSS", "fp16" or "o1", "int8" or "o2", in any letter case. Throws on others.
BURNISH_API Level parse_level(std::string_view name);
// "cpu", "edge" or "gpu", in any letter case. Throws on others.
BURNISH_API Device parse_device(std::string_view name);
// "mse", "min-max" or "percentile", in any letter case. Throws on others.
BURNISH_API Calibration parse_calibration(std::string_view name);
BURNISH_API std::string_view to_string(Calibration calibration);
BURNISH_API std::string_view to_string(Level level);
BURNISH_API std::string_view to_string(Device device);

// A tensor for each of a model's inputs.
struct Sample {
  std::vector<Tensor> tensors;
  // One for each tensor, or none if the tensors are in the model's order.
  std::vector<std::string> names;
  // What errors call the sample, such as its file. Optional.
  std::string label;
};

// A sample from a .npz, .npy or .pb file, or one from each .npz and .npy file in a folder.
BURNISH_API std::vector<Sample> read_samples(const std::string& path);

// Gives the next sample, and nothing at the end. A job reads a copy of it once, on the calling
// thread, and holds only a few samples at a time. Whatever it throws stops the job.
using SampleStream = std::function<std::optional<Sample>()>;

// The samples that read_samples(path) gives, each read when it is needed.
BURNISH_API SampleStream stream_samples(const std::string& path);
BURNISH_API SampleStream stream_samples(std::vector<Sample> samples);

// Scores a model, the higher the better. Whatever it throws stops the job.
using Metric = std::function<double(const Model&)>;

// Called often on the calling thread, many times with the same values. The percentage never falls,
// and ends at 100. Whatever the callback throws stops the job and reaches the caller.
using ProgressCallback = std::function<void(int percent, std::string_view phase)>;

enum class Notice : uint8_t { kNote, kWarning };

// Called on the calling thread with what the user should hear before the job ends: whom it is
// waiting for, say, or that memory may run short. A report repeats the warnings.
using NoticeCallback = std::function<void(Notice kind, std::string_view message)>;

struct Options {
  static constexpr double kDefaultBudget = 30;
  static constexpr double kDefaultDrop = 0.01;

  Level level = Level::kLossless;
  Device device = Device::kCpu;
  // Names of tensors or nodes at which to cut the graph. Empty means the model's own.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  // The path of the .caffemodel that goes with a Caffe prototxt, or of a detector's checkpoint.
  std::string weights;
  // Which part of a SavedModel to take. Empty means the usual one.
  std::string signature;
  std::vector<std::string> tags;
  // Generated when empty. Shapes may differ between samples.
  std::vector<Sample> test_data;
  // The shapes to tune for. Data is generated for those that test_data lacks. Empty means the
  // shapes of the test data.
  std::vector<InputShapes> shapes;
  // The relative L2 error allowed in each output. The level decides the default.
  std::optional<double> max_error;
  // Typical inputs, from which the level int8 takes the ranges of activations. Without test_data,
  // the first few serve as that.
  SampleStream calib_data;
  Calibration calibration = Calibration::kMse;
  // Judges lower precision in place of the level's default max_error. The score may fall below the
  // lossless model's by max_drop, or else by kDefaultDrop.
  Metric metric;
  std::optional<double> max_drop;
  // Seconds for timing steps and for tuning. With 0, the bank is applied, and only the result is
  // timed, against the baseline.
  double budget = kDefaultBudget;
  // 0 means the count that an offline source records, or else every usable core.
  int threads = 0;
  // The folder for tuning results that outlive a job. Empty means TUNE_BANK_PATH, or else
  // burnish/bank in the user's cache folder.
  std::string bank;
  // Names from step_names().
  std::vector<std::string> disabled_passes;
  ProgressCallback progress;
  NoticeCallback notice;
  // The interpreter that exports a model of PyTorch or its families. Empty means python3.
  std::string python;
  // Whether opening such a model may run code that it brings, as a pickled module does.
  bool trust_code = false;
};

// The passes and lowering steps, in the order in which they run.
BURNISH_API std::vector<std::string> step_names();

struct Optimized {
  Model model;
  Report report;
};

// Rewrites and tunes a model, checking each step against the unoptimized graph and undoing any that
// is wrong or slower. The result does not depend on the source staying as it is. With a budget, it
// first waits for any other job that is tuning on the same cores.
BURNISH_API Optimized optimize(const Source& source, const Options& options = {});

// Applies the passes and what the bank knows, and times nothing. Given test data, max_error or a
// lower level, it undoes a step that changes the answers. An offline source keeps its graph and
// tuning.
BURNISH_API Model convert(const Source& source, const Options& options = {});

// Describes a model, even one that Burnish cannot run. Only the options that say what to import
// matter.
BURNISH_API ModelInfo inspect(const Source& source, const Options& options = {});

}  // namespace burnish
