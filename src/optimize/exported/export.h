// A model of PyTorch or its families, exported to ONNX in one part or several. The framework stays
// at hand, because exports can be silently wrong, and because its speed is what the user has now.
#pragma once

#include <memory>
#include <string>

#include "optimize/exported/requests.h"
#include "optimize/measure.h"
#include "optimize/source.h"

namespace burnish {

// The key in a model's metadata for how its tensors nest in Python.
constexpr const char* kNestingKey = "pytorch";

// By its first bytes, or for a config by its suffix.
bool needs_export(const Source& source);

class Export : public std::enable_shared_from_this<Export> {
 public:
  // Without an `exporter`, it starts options.python. With one that holds the model, `path` is
  // empty.
  static std::shared_ptr<const Export> make(const std::string& path, const Options& options,
                                            Exporter exporter = {});

  const ExportedModel& model() const { return model_; }
  const std::string& path() const { return path_; }

  // These two throw if the result is a folder and no `part` is named.
  ModelInfo describe(std::optional<size_t> part = {}) const;
  // Also throws if the part does not give the framework's answers.
  OpenedSource open(const Options& options, std::optional<size_t> part = {}) const;

  // `options`, with the part's own samples for the user's.
  Options options_for(size_t part, const Graph& graph, Options options) const;
  // Adds how `result` compares with the framework, in its answers and its speed.
  void compare(size_t part, Build& result, Progress& progress, Report& report) const;

  // `sample` counts among the test data of options_for().
  std::optional<Observation> observe(size_t part, size_t sample, int threads) const {
    return request_observation(exporter_, part, model_.parts[part].tuned.at(sample), threads);
  }

  void write_rest(const std::string& folder) const { request_rest(exporter_, folder); }

 private:
  size_t choose(std::optional<size_t> part) const;
  ModelInfo relabel(ModelInfo info) const;
  std::vector<Sample> samples_of(size_t part, const Graph& graph) const;
  Verdict judge(size_t part, Build& build, Progress& progress) const;

  std::string path_;
  Exporter exporter_;
  ExportedModel model_;
};

}  // namespace burnish
