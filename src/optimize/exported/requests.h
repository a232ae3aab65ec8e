// What a job asks of the exporter, as plain functions. python/burnish/_exporter/session.py answers.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "burnish/optimize.h"
#include "optimize/exported/exporter.h"
#include "optimize/samples.h"

namespace burnish {

struct ExportedPart {
  std::string name;
  // An ONNX file, which lasts as long as the exporter.
  std::string path;
  // How its tensors nest, for the Python package.
  std::string notes;
  // The inputs for which the exporter holds the framework's answers.
  std::vector<Sample> samples;
  // Which of those are the user's, or of the shapes that they state.
  std::vector<size_t> tuned;
};

struct ExportedModel {
  std::string kind;  // The report's input_format.
  std::string title;
  std::string framework;  // With its version.
  std::vector<std::string> files;
  bool is_generated = false;  // Whether the samples are.
  bool is_folder = false;     // Whether the result is saved as one.
  std::vector<std::string> warnings;
  std::vector<std::string> stays;
  std::vector<ExportedPart> parts;
};

ExportedModel request_export(const Exporter& exporter, const std::string& path,
                             const Options& options);

// A model's outputs for a sample, or why it gave none.
using RunResult = std::variant<Tensors, std::string>;

struct Verdict {
  std::vector<OutputError> errors;
  // What may make an export differ, and the cure.
  std::string blame;
};

// `results` are for all the part's samples. A model that `chooses`, as NMS does, may give its rows
// in another order.
Verdict request_verdict(const Exporter& exporter, size_t part, std::span<const RunResult> results,
                        bool chooses);

// The framework's mean seconds for a run of the given samples.
double request_time(const Exporter& exporter, size_t part, const std::vector<size_t>& samples,
                    int threads);

// One eager run, as the code was written. python/burnish/_exporter/observe.py says what it holds.
struct Observation {
  struct Value {
    std::string dtype;
    Shape shape;
    bool is_kept = false;
  };
  struct Operation {
    Origin origin;
    std::string role;
    std::string order;
    std::vector<int> inputs;
    std::vector<int> outputs;
    double seconds = 0;
  };

  std::vector<Value> values;
  std::vector<Operation> operations;
  double seconds = 0;  // Of a run that nothing watches.
  // The text of each file on a stack. A notebook's are not on disk.
  std::map<std::string, std::string> sources;
};

// Nothing if the model is not Python code.
std::optional<Observation> request_observation(const Exporter& exporter, size_t part, size_t sample,
                                               int threads);

// Fills a result's folder with all but the offline models.
void request_rest(const Exporter& exporter, const std::string& folder);

}  // namespace burnish
