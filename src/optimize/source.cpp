#include "optimize/source.h"

#include <filesystem>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "formats/import.h"
#include "gpu/gpu.h"
#include "ir/walk.h"
#include "ir/weights.h"
#include "optimize/exported/export.h"
#include "optimize/source_options.h"
#include "runtime/offline_model.h"

namespace burnish {
namespace {

bool is_offline(const Source& source) { return !source.bytes() && is_offline_file(source.path()); }

ModelInfo describe(const Source& source, const SourceInfo& from) {
  ModelInfo info = {.path = source.path(),
                    .format = from.format,
                    .producer = from.producer,
                    .opset = from.opset,
                    .file_bytes = from.file_bytes,
                    .weight_bytes = from.weight_bytes,
                    .files = from.files,
                    .operators = from.operators,
                    .unsupported = from.unsupported};
  // A folder's name, as a shell completes it, would leave the model without a title.
  while (info.path.size() > 1 && info.path.ends_with('/')) info.path.pop_back();
  for (const SourceInfo::Port& port : from.inputs) info.inputs.push_back({port.name, port.type});
  for (const SourceInfo::Port& port : from.outputs) info.outputs.push_back({port.name, port.type});
  return info;
}

OpenedSource open_offline(const std::string& path) {
  OfflineModel model = read_offline_model(path);
  const Graph& graph = model.graph;
  ModelInfo info = {.path = path,
                    .format = "burnish",
                    .producer = model.writer,
                    .file_bytes = static_cast<int64_t>(model.file->bytes().size()),
                    .weight_bytes = weight_bytes(graph),
                    .files = {path},
                    .tuned_for = model.schedule.machine};
  for (const ValueId input : graph.inputs) {
    info.inputs.push_back({graph[input].name, to_string(graph[input].type)});
  }
  for (const Output& output : graph.outputs) {
    info.outputs.push_back({output.name, to_string(graph[output.value].type)});
  }
  for_each_graph(graph, [&](const Graph& part) {
    for (const Node& node : part.nodes) ++info.operators[node.op];
  });
  return {std::move(info),
          {std::move(model.graph), std::move(model.schedule)},
          {},
          std::move(model.metadata)};
}

}  // namespace

bool is_offline_file(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         is_offline_model(MappedFile::open(path)->bytes());
}

OpenedSource open_source(const Source& source, const Options& options) {
  if (options.device == Device::kGpu)
    gpu::find_target();  // No import is worth waiting for without.
  if (is_offline(source)) {
    if (!options.inputs.empty() || !options.outputs.empty()) {
      unsupported("{}: an offline model cannot be cut at other inputs or outputs; cut its source",
                  source.path());
    }
    check_options_suit(std::nullopt, import_options(options));
    return open_offline(source.path());
  }
  if (needs_export(source)) return Export::make(source.path(), options)->open(options);
  ImportedModel model = import_model(source, import_options(options));
  require_supported(model.info);
  return {describe(source, model.info), {std::move(model.graph), {}}, std::move(model.notes)};
}

ModelInfo inspect(const Source& source, const Options& options) {
  if (is_offline(source)) return open_offline(source.path()).info;
  if (needs_export(source)) return Export::make(source.path(), options)->describe();
  return describe(source, describe_model(source, import_options(options)));
}

}  // namespace burnish
