#include "gpu/gpu.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "base/error.h"
#include "base/file.h"
#include "base/scratch.h"
#include "formats/onnx_writer.h"
#include "gpu/engine.h"
#include "gpu/engine_cache.h"
#include "gpu/provider_form.h"
#include "runtime/backend.h"
#include "runtime/offline_layout.h"

namespace burnish::gpu {
namespace {

// While a CUDA graph is being captured, CUDA refuses other threads such calls as allocations.
std::shared_mutex capture_mutex;

// A damaged engine, or one from another TensorRT, fails the session rather than being rebuilt.
std::unique_ptr<Engine> open_with_cache(EngineSpec spec, const std::string& runtime) {
  const ShapeRange& range = spec.settings.range;
  Settings built = spec.settings;
  built.cuda_graph = false;
  std::string identity = cat("{} {} {} {} {} {}", runtime, built, range.smallest, range.usual,
                             range.largest, checksum(spec.bytes));
  if (!spec.path.empty()) {
    identity += cat(" {}", checksum(MappedFile::open(external_data_path(spec.path))->bytes()));
  }
  EngineCache cache(spec.card.type, identity);
  spec.cache = cache.folder();
  try {
    return open_engine(spec);
  } catch (const Error&) {
    if (!cache.clear()) throw;
    return open_engine(spec);
  }
}

std::unique_ptr<Engine> start_engine(const Target& target, const Graph& form, EngineSpec spec) {
  spec.card = target.card;
  spec.inputs = form.inputs.size();
  spec.outputs = form.outputs.size();
  if (spec.settings.cuda_graph) {
    spec.output_types = replayable_outputs(form, spec.settings.range).value();
  }
  auto folder = std::make_unique<Scratch>();
  spec.path = *folder / "model.onnx";
  write_onnx(form, spec.path);
  const std::shared_ptr<const MappedFile> file = MappedFile::open(spec.path);
  spec.bytes = file->bytes();
  // A job that is killed during a long build should leave nothing behind.
  if (access(external_data_path(spec.path).c_str(), F_OK) != 0) {
    spec.path.clear();
    folder.reset();
  }
  const std::shared_lock lock(capture_mutex);
  return spec.settings.tensorrt ? open_with_cache(spec, target.runtime) : open_engine(spec);
}

// Gives a warning for the work that ONNX Runtime leaves to the CPU, and throws if that is all.
std::string check_placement(const Card& card, const Graph& form, const Settings& settings,
                            const std::vector<PlacedNode>& nodes) {
  const std::set<std::string> harmless = shape_arithmetic(form);
  std::map<std::string, int> left;
  for (const PlacedNode& node : nodes) {
    if (node.provider == Provider::kCpu && !harmless.contains(node.name)) ++left[node.op];
  }
  std::vector<std::string> counts;
  counts.reserve(left.size());
  for (const auto& [op, count] : left) counts.push_back(cat("{} {}", count, op));
  const auto count_on = [&](Provider provider) {
    return std::ranges::count(nodes, provider, &PlacedNode::provider);
  };
  if (!card.is_stand_in && !left.empty() && count_on(Provider::kCpu) == std::ssize(nodes)) {
    unsupported("ONNX Runtime has no GPU kernel for any of the model's nodes ({}); use the CPU",
                join(counts, ", "));
  }
  if (!card.is_stand_in && settings.tensorrt && count_on(Provider::kTensorRt) == 0) {
    fail("TensorRT takes none of the model's nodes");
  }
  return left.empty() ? "" : "ONNX Runtime leaves these nodes to the CPU: " + join(counts, ", ");
}

class GpuBackend : public Backend {
 public:
  GpuBackend(const Graph& graph, const Schedule& schedule, int threads)
      : graph_(graph),
        threads_(threads),
        settings_(read_settings(schedule, graph)),
        target_(target_for(schedule)) {
    if (const std::string obstacle = find_obstacle(target_, graph, settings_); !obstacle.empty()) {
      fail("the model cannot run with its settings ({}): {}", settings_, obstacle);
    }
    const Graph form = provider_form(graph, settings_);
    tuned_ = start_engine(target_, form, {.settings = settings_, .threads = threads});

    const Card& card = target_.card;
    if (card.is_stand_in) {
      warnings_.push_back(cat("no GPU is used, since {} is set", kStandInVariable));
    }
    if (card.type != schedule.machine) {
      warnings_.push_back(
          cat("this model was tuned for another GPU ({}; this is {}), so {}; optimize it on this "
              "one for the best speed",
              schedule.machine, card.type,
              settings_.tensorrt ? "its engines are built afresh" : "its settings may not suit"));
    }
    std::string warning = check_placement(card, form, settings_, tuned_->placement());
    if (!warning.empty()) warnings_.push_back(std::move(warning));
  }

  // A forked child has none of the engines' threads to wait for.
  ~GpuBackend() override {
    if (getpid() == owner_) return;
    static_cast<void>(tuned_.release());
    static_cast<void>(general_.release());
  }

  std::vector<Tensor> run(std::span<const Tensor> inputs) const override {
    if (getpid() != owner_) fail("a GPU model does not survive fork(); load it in a new process");
    const bool is_tuned = !settings_.needs_range() || settings_.range.holds(inputs);
    Engine& engine = is_tuned ? *tuned_ : general();
    if (is_tuned && settings_.cuda_graph && !is_captured_) {
      const std::unique_lock lock(capture_mutex);
      std::vector<Tensor> outputs = engine.run(inputs);
      is_captured_ = true;
      return outputs;
    }
    const std::shared_lock lock(capture_mutex);
    return engine.run(inputs);
  }

  std::vector<std::string> warnings() const override { return warnings_; }

 private:
  static Target target_for(const Schedule& schedule) {
    try {
      return find_target();
    } catch (const Error&) {
      rethrow_with_context(cat("the model is for a GPU ({})", schedule.machine));
    }
  }

  // For shapes outside the range. It holds the weights a second time, so it waits to be needed.
  Engine& general() const {
    const std::scoped_lock lock(general_mutex_);
    if (!general_) {
      Settings any_shape = settings_;
      any_shape.tensorrt = any_shape.cuda_graph = any_shape.int8 = false;
      general_ = start_engine(target_, provider_form(graph_, any_shape),
                              {.settings = any_shape, .threads = threads_});
    }
    return *general_;
  }

  const Graph& graph_;
  int threads_;
  Settings settings_;
  Target target_;
  pid_t owner_ = getpid();
  std::vector<std::string> warnings_;
  std::unique_ptr<Engine> tuned_;
  mutable std::atomic<bool> is_captured_ = false;
  mutable std::mutex general_mutex_;
  mutable std::unique_ptr<Engine> general_;
};

std::unique_ptr<Backend> open_gpu(const Graph& graph, const Schedule& schedule, int threads) {
  return std::make_unique<GpuBackend>(graph, schedule, threads);
}

// Beside find_target(), so that a program which can ask for a GPU links this too.
[[maybe_unused]] const bool kIsOffered = (offer_gpu_backend(open_gpu), true);

bool is_tf32_overridden() {
  const char* value = std::getenv("NVIDIA_TF32_OVERRIDE");
  return value && std::string_view(value) == "0";
}

}  // namespace

Target find_target() try {
  Target target = {find_card()};
  target.runtime = "ONNX Runtime " + runtime_version(target.card);
  try {
    check_provider(target.card, Provider::kCuda);
  } catch (const Error& error) {
    fail("{}; install Burnish's extra 'gpu', and uninstall the package onnxruntime", error.what());
  }
  return target;
} catch (const Error&) {
  rethrow_with_context("no GPU can be used");
}

std::string find_obstacle(const Target& target, const Graph& graph, const Settings& settings) {
  if (settings.cuda_graph && !replayable_outputs(graph, settings.range)) {
    return "a CUDA graph needs one set of shapes, and no control flow, random numbers or sizes "
           "that depend on the data";
  }
  if (!settings.tensorrt) return "";
  try {
    check_provider(target.card, Provider::kTensorRt);
  } catch (const Error& error) {
    return cat("TensorRT cannot be loaded: {}", error.what());
  }
  // The provider has no option for it, and the variable holds for all of the process's libraries,
  // so it is not ours to set.
  if (!settings.tf32 && target.card.has_tf32() && !is_tf32_overridden()) {
    return "TensorRT would use TF32; set NVIDIA_TF32_OVERRIDE=0";
  }
  return "";
}

std::string trace_runs(const Graph& graph, const Schedule& schedule, int threads,
                       std::span<const Tensor> inputs, int runs) {
  Settings settings = read_settings(schedule, graph);
  settings.cuda_graph = false;
  if (settings.tensorrt && !settings.range.holds(inputs)) settings.tensorrt = settings.int8 = false;
  const Scratch folder;
  const std::unique_ptr<Engine> engine =
      start_engine(find_target(), provider_form(graph, settings),
                   {.settings = settings, .threads = threads, .trace_prefix = folder / "trace"});
  const std::shared_lock lock(capture_mutex);
  for (int run = 0; run < runs; ++run) engine->run(inputs);
  return std::string(MappedFile::open(engine->end_trace())->bytes());
}

}  // namespace burnish::gpu
