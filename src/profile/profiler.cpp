#include "profile/profiler.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "kernels/peak.h"
#include "optimize/context.h"
#include "optimize/exported/export.h"
#include "optimize/generate.h"
#include "optimize/options.h"
#include "optimize/pipeline.h"
#include "optimize/source_options.h"
#include "profile/advice.h"
#include "profile/gpu_measurement.h"
#include "profile/totals.h"
#include "runtime/model_access.h"

namespace burnish {
namespace {

// The percentage at which each stage ends.
constexpr int kBuilt = 40;
constexpr int kTimed = 70;
constexpr int kObserved = 85;
constexpr int kAdvised = 99;

bool changes_model(const Options& options, const Schedule& schedule) {
  return options.level != Level::kLossless || !options.disabled_passes.empty() ||
         (options.device == Device::kEdge && schedule.allows(kSpendMemory)) ||
         (options.device == Device::kGpu && !is_gpu_machine(schedule.machine));
}

class Profiler {
 public:
  Profiler(OpenedSource source, const Options& given)
      : source_(std::move(source)), progress_(given), options_(given) {
    const Graph& graph = source_.recipe.graph;
    if (source_.exported) options_ = source_.exported->options_for(source_.part, graph, given);
    options_ = suit_options(options_, graph, source_.notes, progress_);
    if (is_gpu_machine(source_.recipe.schedule.machine)) options_.device = Device::kGpu;
    // Bad data should not have to wait for the build.
    samples_ = conform_samples(graph, options_.test_data);
    points_ = tuning_points(graph, options_.shapes);
  }

  // `program` is null unless the model is built already.
  Profile run(std::shared_ptr<const Program> program) && {
    program_ = program ? std::move(program) : build();
    profile_.source = source_.info;
    profile_.hardware = describe_hardware(program_->threads());
    choose_sample();

    progress_.begin("time_kernels", kTimed);
    if (program_->backend()) {
      measure_on_gpu(program_, sample_, code_, progress_, profile_);
    } else {
      measure_and_advise();
    }
    add_totals(profile_);
    add_excerpts(profile_, code_);
    warn_of_edits();
    profile_.warnings.insert(profile_.warnings.begin(), progress_.warnings().begin(),
                             progress_.warnings().end());
    progress_.finish();
    return std::move(profile_);
  }

 private:
  void measure_and_advise() {
    Versions versions = {.eager = observe()};
    const std::vector<KernelSite> sites =
        measure_kernels(program_, sample_, code_, progress_, profile_);
    progress_.begin("measure_limits", kObserved);
    profile_.limits = {measure_peak_gflops(program_->threads()),
                       measure_peak_gbps(program_->threads(), profile_.memory.high_water_bytes())};

    progress_.begin("advise", kAdvised);
    if (!source_.is_offline()) versions.imported = list(source_.recipe.graph);
    versions.simplified = list(program_->graph());
    Evidence evidence = {profile_, sites};
    if (program_->schedule().allows(kPropagateLayouts)) {
      evidence.race_plain_layout = [this] { return race_plain_layout(); };
    }
    profile_.advice = advise(versions, evidence);
  }

  std::shared_ptr<const Program> build() {
    progress_.begin("build", kBuilt);
    if (source_.is_offline() && !changes_model(options_, source_.recipe.schedule)) {
      const Recipe& recipe = source_.recipe;
      if (options_.device != Device::kGpu && !recipe.schedule.machine.empty() &&
          recipe.schedule.machine != machine_key()) {
        progress_.warn("the model was tuned for another CPU, so it runs on default kernels here");
      }
      return Build(recipe, choose_threads(options_.threads, recipe.schedule.threads), progress_)
          .program();
    }
    Options own = options_;
    own.progress = [this](int percent, std::string_view) { progress_.advance(percent / 100.0); };
    own.notice = [this](Notice kind, std::string_view message) {
      kind == Notice::kNote ? progress_.tell(message) : progress_.warn(std::string(message));
    };
    Progress progress(own);
    return ModelAccess::program(run_conversion(source_, own, progress));
  }

  void choose_sample() {
    if (samples_.empty()) {
      Session session(program_);
      const GeneratedData data =
          generate_data(session, 1, points_.empty() ? TuningPoint() : points_.back());
      if (!data.warning.empty()) progress_.warn(data.warning);
      sample_ = data.samples[0];
    } else {
      const auto size = [](const Tensors& sample) {
        int64_t elements = 0;
        for (const Tensor& tensor : sample) elements += tensor.size();
        return elements;
      };
      chosen_ = std::ranges::max_element(samples_, {}, size) - samples_.begin();
      sample_ = samples_[chosen_];
    }
    profile_.inputs = describe_inputs(program_->graph(), sample_);
  }

  std::optional<Listing> observe() {
    if (!source_.exported) return std::nullopt;
    std::optional<Observation> run;
    try {
      run = source_.exported->observe(source_.part, chosen_, program_->threads());
    } catch (const Error& error) {
      progress_.warn(cat("the eager run could not be watched ({}), so the advice is on the export",
                         error.what()));
      return std::nullopt;
    }
    if (!run) {
      progress_.warn(
          "exporting erases dead code and needless copies; for advice on those, pass the nn.Module "
          "itself");
      return std::nullopt;
    }
    profile_.framework = source_.exported->model().framework;
    profile_.framework_ms = run->seconds * 1e3;
    return list_eager_run(*run, code_);
  }

  Listing list(const Graph& graph) {
    return list_graph(graph, sample_, program_->threads(), code_, progress_);
  }

  Timing race_plain_layout() {
    Recipe recipe = {program_->graph(), program_->schedule()};
    Build automatic(recipe, program_->threads(), progress_);
    automatic.rest();
    recipe.schedule.disabled.emplace(kPropagateLayouts.name);
    Build plain(std::move(recipe), program_->threads(), progress_);
    return compare_speed(automatic, plain, std::span(&sample_, 1), kShortRace, progress_);
  }

  // A file of a model records lines by their numbers.
  void warn_of_edits() {
    namespace fs = std::filesystem;
    std::error_code error;
    const fs::file_time_type written = fs::last_write_time(source_.info.path, error);
    if (error || !profile_.framework.empty()) return;
    for (const auto& [path, lines] : profile_.excerpts) {
      if (is_library_file(path) || fs::last_write_time(path, error) <= written) continue;
      progress_.warn(cat("{} is newer than the model, so its lines may have moved", path));
    }
  }

  OpenedSource source_;
  Progress progress_;
  Options options_;
  std::vector<Tensors> samples_;
  std::vector<TuningPoint> points_;
  std::shared_ptr<const Program> program_;
  size_t chosen_ = 0;
  Tensors sample_;
  SourceCode code_;
  Profile profile_;
};

}  // namespace

Profile run_profile(OpenedSource source, const Options& options) {
  return Profiler(std::move(source), options).run(nullptr);
}

Profile profile(const Source& source, const Options& options) {
  check_options(options);
  return run_profile(open_source(source, options), options);
}

Profile profile(const Model& model, const Options& options) {
  check_options(options);
  if (!options.inputs.empty() || !options.outputs.empty()) {
    unsupported("a built model cannot be cut at other inputs or outputs; cut its source");
  }
  const std::shared_ptr<const Program>& program = ModelAccess::program(model);
  Options own = options;
  if (own.threads == 0) own.threads = program->threads();
  const bool is_as_built =
      !changes_model(own, program->schedule()) && own.threads == program->threads();
  OpenedSource source = {{.format = "burnish"}, {program->graph(), program->schedule()}};
  return Profiler(std::move(source), own).run(is_as_built ? program : nullptr);
}

}  // namespace burnish
