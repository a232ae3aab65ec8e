#include "burnish/model.h"

#include <algorithm>
#include <utility>

#include "base/cpu.h"
#include "base/error.h"
#include "base/file.h"
#include "base/thread_pool.h"
#include "runtime/model_access.h"
#include "runtime/offline_model.h"

namespace burnish {
namespace {

TensorInfo make_info(const std::string& name, const Type& type) {
  TensorInfo info = {name, type.dtype};
  if (!type.shape) return info;
  info.shape.emplace();
  for (const Dim& dim : *type.shape) {
    info.shape->push_back(
        {dim.is_constant() ? dim.value() : Dimension::kOpen, dim.name().value_or("")});
  }
  return info;
}

std::vector<std::string> find_warnings(const Schedule& schedule) {
  if (schedule.kernels.empty() || schedule.machine == machine_key()) return {};
  return {
      cat("this model was tuned for another CPU ({}; this is {}), so it runs on default "
          "kernels; optimize it on this machine for the best speed",
          schedule.machine, machine_key())};
}

// Most plain weights are packed by now, and the others are read again when they are used.
void release_unneeded_pages(const OfflineModel& stored, const Program& program) {
  const std::string_view bytes = stored.file->bytes();
  const char* end = bytes.data() + bytes.size();
  for (int node = 0; program.uses_kept_weights() && node < program.node_count(); ++node) {
    for (const Tensor& kept : stored.kept.by_node[node]) {
      if (kept.size() > 0) end = std::min(end, static_cast<const char*>(kept.data()));
    }
  }
  MappedFile::release_pages(bytes.data(), end - bytes.data());
}

}  // namespace

struct Model::State {
  std::shared_ptr<const Program> program;
  std::vector<std::string> warnings;
  std::vector<std::string> sources;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  Metadata metadata;
};

std::string to_string(const TensorInfo& info) {
  if (!info.shape) return cat("{}: {}[...]", info.name, info.dtype);
  std::vector<std::string> sizes;
  for (const Dimension& dim : *info.shape) {
    const std::string open = dim.name.empty() ? "?" : dim.name;
    sizes.push_back(dim.size == Dimension::kOpen ? open : std::to_string(dim.size));
  }
  return cat("{}: {}{}", info.name, info.dtype, sizes);
}

Model::Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Model Model::load(const std::string& path, int threads) {
  OfflineModel stored = read_offline_model(path);
  threads = choose_threads(threads, stored.schedule.threads);
  auto program =
      std::make_shared<const Program>(std::move(stored.graph), std::move(stored.schedule), threads,
                                      active_isa(), nullptr, stored.kept);
  release_unneeded_pages(stored, *program);
  std::vector<std::string> warnings;
  if (!stored.kept.by_node.empty() && !program->uses_kept_weights()) {
    warnings.emplace_back(
        "this model's packed weights are for another CPU, number of cores or release, so it was "
        "slower to open; convert it to a new file on this machine, with --keep-packed");
  }
  return ModelAccess::make(std::move(program), {}, std::move(stored.metadata), warnings);
}

void Model::save(const std::string& path) const { save(path, {}); }

void Model::save(const std::string& path, const SaveOptions& options) const {
  ModelAccess::expect_not_source(*this, path);
  const Program& program = *state_->program;
  program.expect_files_unchanged();
  write_offline_model(path, program.graph(), program.schedule(), state_->metadata,
                      options.keep_packed ? program.packed_weights() : KeptWeights());
}

const std::vector<TensorInfo>& Model::inputs() const { return state_->inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return state_->outputs; }
int Model::threads() const { return state_->program->threads(); }
const std::vector<std::string>& Model::warnings() const { return state_->warnings; }
const Metadata& Model::metadata() const { return state_->metadata; }

void ModelAccess::expect_not_source(const Model& model, const std::string& path) {
  for (const std::string& source : model.state_->sources) {
    if (same_file(path, source)) {
      fail("{}: holds the source model, which is never replaced; choose another path", path);
    }
  }
}

Model ModelAccess::make(std::shared_ptr<const Program> program,
                        const std::vector<std::string>& sources, Metadata metadata,
                        const std::vector<std::string>& warnings) {
  const Graph& graph = program->graph();
  auto state = std::make_shared<Model::State>();
  const Backend* backend = program->backend();
  state->warnings = backend ? backend->warnings() : find_warnings(program->schedule());
  state->warnings.insert(state->warnings.end(), warnings.begin(), warnings.end());
  state->program = std::move(program);
  state->metadata = std::move(metadata);
  for (const std::string& source : sources) state->sources.push_back(real_path(source));
  for (const ValueId id : graph.inputs) {
    state->inputs.push_back(make_info(graph[id].name, graph[id].type));
  }
  for (const Output& output : graph.outputs) {
    state->outputs.push_back(make_info(output.name, graph[output.value].type));
  }
  return Model(std::move(state));
}

const std::shared_ptr<const Program>& ModelAccess::program(const Model& model) {
  return model.state_->program;
}

int choose_threads(int requested, int tuned) {
  if (requested < 0) fail("threads is {}; give 1 or more, or 0 for the default", requested);
  const int most = std::min(usable_cores(), kMaxThreads);
  const int wanted = requested > 0 ? requested : tuned;
  return wanted > 0 ? std::min(wanted, most) : most;
}

}  // namespace burnish
