#include "optimize/exported/export.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "formats/identify.h"
#include "gpu/gpu.h"
#include "ir/walk.h"
#include "optimize/accuracy.h"
#include "optimize/options.h"
#include "optimize/words.h"
#include "runtime/inputs.h"
#include "runtime/model_access.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

// A turn of the framework's ends with a wait for its threads to stop spinning.
constexpr RaceRules kFrameworkRace = {.min_rounds = 5, .max_rounds = 15, .seconds = 2};

bool chooses(const Graph& graph) {
  bool found = false;
  for_each_graph(graph, [&](const Graph& part) {
    found |= std::ranges::any_of(part.nodes, [](const Node& node) {
      return node.op == "NonMaxSuppression" || node.op == "TopK";
    });
  });
  return found;
}

std::string describe_error(const OutputError& worst, const std::string& framework, double budget) {
  std::string text = cat("differs from {} in '{}' on {}", framework, worst.name, worst.where);
  if (!std::isfinite(worst.error)) return text;
  return cat("{}, by {:.1e} where {:g} is allowed", text, worst.error, budget);
}

// The exporter's wrapper is a module without a name, which leaves "//stem/Conv".
void tidy_names(Graph& graph) {
  for_each_graph(graph, [](Graph& part) {
    for (Node& node : part.nodes) {
      for (Origin& origin : node.origins) {
        if (origin.node.starts_with("//")) origin.node.erase(0, 1);
      }
    }
  });
}

// Without test data, the first calibration sample is the example.
Options with_example(Options options) {
  if (!options.test_data.empty() || !options.calib_data) return options;
  SampleStream copy = options.calib_data;
  if (std::optional<Sample> first = copy()) options.test_data.push_back(std::move(*first));
  return options;
}

}  // namespace

bool needs_export(const Source& source) {
  if (source.bytes() || source.framework()) return false;
  const fs::path path = source.path();
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return fs::exists(path / "model_index.json", ignored);
  const std::optional<FileKind> kind = identify(MappedFile::open(path)->bytes());
  if (!kind || kind->is_stand_in) return false;
  const fs::path suffix = path.extension();
  return kind->is_pytorch || suffix == ".py" || suffix == ".yaml" || suffix == ".yml";
}

std::shared_ptr<const Export> Export::make(const std::string& path, const Options& options,
                                           Exporter exporter) {
  check_options(options);
  if (options.device == Device::kGpu) gpu::find_target();
  if (!options.signature.empty() || !options.tags.empty()) {
    fail("a signature and tags are for a SavedModel; leave them out");
  }
  if (!options.inputs.empty() || !options.outputs.empty()) {
    unsupported("a PyTorch model cannot be cut at inputs or outputs; pass the submodule instead");
  }
  // Only the export itself is long enough to need it. Later, the job has its own percentage.
  const auto progress = std::make_shared<Progress>(options);
  progress->begin("export", 0);
  const auto tick = [watcher = std::weak_ptr(progress)] {
    if (const auto alive = watcher.lock()) alive->advance();
  };

  auto result = std::make_shared<Export>();
  result->path_ = path;
  while (result->path_.size() > 1 && result->path_.ends_with('/')) result->path_.pop_back();
  try {
    result->exporter_ = exporter ? std::move(exporter) : start_exporter(options.python, tick);
    result->model_ = request_export(result->exporter_, path, with_example(options));
  } catch (const Error&) {
    if (path.empty() || progress->stopped()) throw;
    rethrow_with_context(path);
  }
  return result;
}

size_t Export::choose(std::optional<size_t> part) const {
  if (part || !model_.is_folder) return part.value_or(0);
  unsupported(
      "{}: becomes a folder of offline models; make that with 'burnish optimize' or 'burnish "
      "convert', and then name one of its files",
      path_.empty() ? model_.title : path_);
}

ModelInfo Export::relabel(ModelInfo info) const {
  info.path = path_;
  info.title = model_.title;
  info.format = model_.kind;
  info.producer = model_.framework;
  info.files = model_.files;
  return info;
}

ModelInfo Export::describe(std::optional<size_t> part) const {
  return relabel(inspect(Source(model_.parts[choose(part)].path, Framework::kOnnx)));
}

OpenedSource Export::open(const Options& options, std::optional<size_t> part) const {
  const size_t index = choose(part);
  const ExportedPart& own = model_.parts[index];
  const std::string title = path_.empty() ? model_.title : path_;
  const std::string subject = model_.is_folder ? cat("{}, {}", title, own.name) : title;
  if (const ModelInfo info = describe(index); !info.unsupported.empty()) {
    unsupported("{}: its export has what Burnish cannot run:\n  {}", subject,
                join(info.unsupported, "\n  "));
  }
  OpenedSource source = open_source(Source(own.path, Framework::kOnnx));
  tidy_names(source.recipe.graph);
  source.info = relabel(std::move(source.info));
  source.metadata[kNestingKey] = own.notes;
  source.exported = shared_from_this();
  source.part = index;
  if (index == 0) std::ranges::copy(model_.warnings, std::back_inserter(source.notes.warnings));

  Progress progress(options);
  progress.begin("check_export", 0);
  Build build(source.recipe, choose_threads(options.threads), progress);
  const Verdict verdict = judge(index, build, progress);
  // The user's budget is for Burnish's steps, and may be tighter than two engines can agree.
  const double budget =
      std::max(error_budget({}, source.recipe.graph), options.max_error.value_or(0));
  if (const OutputError worst = worst_of(verdict.errors); worst.error > budget) {
    fail("{}: the export {}; {}", subject, describe_error(worst, model_.framework, budget),
         verdict.blame);
  }
  return source;
}

std::vector<Sample> Export::samples_of(size_t part, const Graph& graph) const {
  std::vector<Sample> samples;
  for (const Sample& whole : model_.parts[part].samples) {
    Sample& sample = samples.emplace_back();
    for (size_t i = 0; i < whole.names.size(); ++i) {
      // The exporter drops an input that nothing reads.
      if (!find_input(graph, whole.names[i])) continue;
      sample.names.push_back(whole.names[i]);
      sample.tensors.push_back(whole.tensors[i]);
    }
  }
  return samples;
}

Options Export::options_for(size_t part, const Graph& graph, Options options) const {
  const std::vector<Sample> samples = samples_of(part, graph);
  options.test_data.clear();
  for (const size_t index : model_.parts[part].tuned) options.test_data.push_back(samples[index]);
  options.shapes.clear();
  options.weights.clear();
  return options;
}

Verdict Export::judge(size_t part, Build& build, Progress& progress) const {
  const Graph& graph = build.program()->graph();
  std::vector<RunResult> results;
  for (const Tensors& sample : conform_samples(graph, samples_of(part, graph))) {
    progress.advance();
    try {
      const std::span<const Tensor> outputs = build.session().run(sample);
      results.emplace_back(Tensors(outputs.begin(), outputs.end()));
    } catch (const Error& error) {
      results.emplace_back(error.what());
    }
  }
  return request_verdict(exporter_, part, results, chooses(graph));
}

void Export::compare(size_t part, Build& result, Progress& progress, Report& report) const {
  const Graph& graph = result.program()->graph();
  PartReport own = {.name = model_.parts[part].name,
                    .errors = judge(part, result, progress).errors};
  // At lower precision a detector keeps other boxes, which only the guard's replay can judge.
  const bool is_comparable = !chooses(graph) || report.config.level == "lossless";
  const OutputError worst = worst_of(own.errors);
  if (is_comparable && !report.accuracy.metric && worst.error > report.accuracy.budget) {
    report.diagnosis.warnings.push_back(
        "the result " + describe_error(worst, model_.framework, report.accuracy.budget));
  }
  if (model_.is_generated) {
    report.diagnosis.test_data_source = "generated";
    if (report.config.level != "lossless") {
      report.diagnosis.warnings.emplace_back(
          "lower precision was judged on generated data, which says little; give test data");
    }
  }

  const std::vector<Tensors> all = conform_samples(graph, samples_of(part, graph));
  std::vector<size_t> indices;
  std::vector<Tensors> timed;
  for (const size_t index : model_.parts[part].tuned) {
    timed.push_back(all[index]);
    if (distinct_shapes(timed, timed.size()).size() == timed.size()) {
      indices.push_back(index);
    } else {
      timed.pop_back();
    }
  }
  const int threads = result.program()->threads();
  const auto framework = [&] { return request_time(exporter_, part, indices, threads); };
  own.timing = compare_speed(framework, result, timed, kFrameworkRace, progress);
  report.framework = {.name = model_.framework, .parts = {std::move(own)}, .stays = model_.stays};
}

}  // namespace burnish
