// What an optimization did, what each step gained, and the proof that the answers held.
// docs/report.md describes the JSON form.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "burnish/export.h"

namespace burnish {

// Two times from one interleaved race. Times from different races do not compare.
struct Timing {
  double before_ms = 0;
  double after_ms = 0;
  bool significant = false;  // Whether the difference is beyond noise.

  double speedup() const { return after_ms > 0 ? before_ms / after_ms : 1; }

  // For two pieces of work, one after the other.
  Timing& operator+=(const Timing& other) {
    // The larger piece decides.
    if (other.before_ms > before_ms) significant = other.significant;
    before_ms += other.before_ms;
    after_ms += other.after_ms;
    return *this;
  }
};

enum class StepStatus : uint8_t {
  kEffective,    // Kept, and faster beyond noise if it was timed.
  kIneffective,  // Changed nothing, or gained nothing beyond noise.
  kReverted,     // Undone, because it failed, broke the error budget or was slower.
  kSkipped,      // Not tried.
};

BURNISH_API std::string_view to_string(StepStatus status);

// An operator or subgraph for which tuning beat the default, at one set of shapes.
struct OperatorReport {
  std::string name;
  std::string op;
  std::string shapes;
  std::string choice;
  int count = 1;  // How many nodes do this same work.
  double before_ms = 0;
  double after_ms = 0;
  std::string bank;  // "add" or "update" if this job found it, and "hit" if the bank had it.
};

// How many workloads a stage of tuning added to the bank, searched further, and took as they were.
struct BankUse {
  int added = 0;
  int updated = 0;
  int hits = 0;
};

// A pass, a lowering step, or a stage of tuning.
struct StepReport {
  std::string name;
  std::string summary;  // What such a step does.
  StepStatus status = StepStatus::kSkipped;
  std::string why;
  int changes = 0;  // That it made, whether or not they were kept.
  std::optional<Timing> timing;
  // These two are for tuning.
  std::optional<BankUse> bank;
  std::vector<OperatorReport> operators;
  // Only for a model that is too slow to race: the kernels that the step replaced and those that it
  // brought, in one run of each side. `timing` then differs by these alone.
  std::optional<Timing> changed_kernels;
};

// The whole model, at one set of input shapes.
struct ShapeReport {
  std::string inputs;
  Timing timing;
};

struct OutputError {
  std::string name;
  // The relative L2 distance from the baseline. Infinite where the two cannot be compared.
  double error = 0;
  // Where it was found, unless that is the output as a whole: "part 2 of 3", say.
  std::string where;
};

// What the user's metric gave.
struct MetricScores {
  double lossless = 0;
  double result = 0;
  double max_drop = 0;
};

struct Accuracy {
  double budget = 0;
  std::vector<OutputError> outputs;
  // The layers that are above the level's lowest precision. PrecisionReport::layers says why.
  std::vector<std::string> kept_at_higher_precision;
  std::optional<MetricScores> metric;
};

// A node with weights.
struct LayerReport {
  std::string name;
  std::string op;
  std::string precision;    // "float32", "float16 weights", "bfloat16" or "int8"
  std::string activations;  // For int8: "static" or "dynamic".
  double share = 0;         // Of the model's multiply-adds.
  std::string why;          // That it went no lower. Empty if it went all the way.
};

struct PrecisionReport {
  // Of the multiply-adds, at the largest timed shapes.
  double int8_share = 0;
  double bfloat16_share = 0;
  // Of 16-bit weights: "float16" or "bfloat16". Empty if there are none.
  std::string half_format;
  // Where float16 weights become float32: "at load", or "in the kernel for" some layers.
  std::string widened;
  // The method behind static ranges. Empty if the job chose none.
  std::string calibration;
  int calibration_samples = 0;
  int evened_inputs = 0;  // Tensors whose outliers were moved into weights.
  // Empty at the lossless level.
  std::vector<LayerReport> layers;
};

// One offline model, against the PyTorch module that it was exported from.
struct PartReport {
  std::string name;
  Timing timing;  // From the framework's run to the result's.
  std::vector<OutputError> errors;
};

struct FrameworkReport {
  std::string name;  // With its version. Empty unless the source is of PyTorch or its families.
  std::vector<PartReport> parts;
  std::vector<std::string> stays;  // What the framework still does.

  // One run of each part.
  Timing timing() const {
    Timing total;
    for (const PartReport& part : parts) total += part.timing;
    return total;
  }
};

struct Diagnosis {
  std::string test_data_source;  // "user provided" or "generated"
  std::string test_data_info;
  std::string shape_variation;  // "static" or "dynamic"
  std::vector<std::string> warnings;
};

// What a model file holds.
struct ModelInfo {
  struct Port {
    std::string name;
    std::string type;  // Such as "int64[batch,length]".
  };

  std::string path;      // Empty for a model in memory.
  std::string format;    // Such as "onnx". docs/report.md lists them.
  std::string producer;  // Where known.
  int64_t opset = 0;     // Of an ONNX model.
  int64_t file_bytes = 0;
  int64_t weight_bytes = 0;
  // Every file that the model is read from.
  std::vector<std::string> files;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // The number of nodes of each operator.
  std::map<std::string, int> operators;
  // A line for each thing that Burnish cannot run.
  std::vector<std::string> unsupported;
  // The kind of machine that an offline model was tuned on. Empty if it is untuned.
  std::string tuned_for;
  // What a model without a path is called, such as its class.
  std::string title;

  int nodes() const {
    int total = 0;
    for (const auto& entry : operators) total += entry.second;
    return total;
  }

  BURNISH_API std::string to_json() const;
  BURNISH_API std::string to_text() const;
};

struct Hardware {
  std::string cpu;
  std::string isa;
  std::string machine;  // Timings carry over between machines that agree on this.
  int cores = 0;
  int threads = 0;  // That the times were measured with.
  // Where a GPU runs the model: its name, and the software that drives it. `machine` is its type.
  std::string gpu;
  std::string gpu_runtime;
};

// The job's options, with the defaults filled in.
struct UserConfig {
  std::string level;
  std::string device;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> disabled_passes;
  std::string bank;
  double max_error = 0;
  double budget = 0;
  int threads = 0;
};

// The memory that a result holds while one caller runs it, at the largest shapes of the job.
struct PeakMemory {
  int64_t weight_bytes = 0;   // As the kernels keep them. All callers share these.
  int64_t working_bytes = 0;  // For each caller.

  int64_t peak_bytes() const { return weight_bytes + working_bytes; }
};

struct Report {
  std::vector<StepReport> optimizations;
  // From the imported graph on default kernels to the result, as the mean over `shapes`.
  Timing overall;
  std::vector<ShapeReport> shapes;
  Accuracy accuracy;
  Diagnosis diagnosis;
  std::string version;  // Burnish's.
  std::string compiler;
  Hardware hardware;
  UserConfig config;
  ModelInfo source;
  int optimized_nodes = 0;
  int64_t optimized_weight_bytes = 0;
  double seconds = 0;  // That the job took.
  PrecisionReport precision;
  FrameworkReport framework;
  PeakMemory memory;
  // Set if the result is for another machine than `hardware`. Nothing was timed then.
  std::optional<Hardware> planned_for;

  BURNISH_API std::string to_json() const;
  // A summary for a terminal, with ANSI colours if asked.
  BURNISH_API std::string to_text(bool color = false) const;
  // A page that needs no other file.
  BURNISH_API std::string to_html() const;
};

}  // namespace burnish
