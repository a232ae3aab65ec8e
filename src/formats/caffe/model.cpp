#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "formats/caffe.h"
#include "formats/caffe/inputs.h"
#include "formats/identify.h"
#include "formats/shapes/scanner.h"

namespace burnish {
namespace caffe {
namespace {

constexpr std::string_view kNetFields[] = {"name",      "input",          "input_shape",
                                           "input_dim", "state",          "layer",
                                           "layers",    "force_backward", "debug_info"};

TextField read_prototxt(std::string_view bytes, const ImportOptions& options) {
  if (!is_text(bytes) && !is_utf16(bytes)) {
    fail("the file is binary, as a .caffemodel is; {}",
         options.weights.ends_with("txt")
             ? "swap the two files: the prototxt is the model, and this one its weights"
             : "name the .prototxt as the model, and give the .caffemodel with --weights");
  }
  return parse_text_proto(bytes);
}

// Such as "2 Accuracy, 1 SoftmaxWithLoss".
std::string count_types(const std::vector<std::string>& types) {
  std::map<std::string, int> counts;
  for (const std::string& type : types) ++counts[type];
  std::vector<std::string> parts;
  for (const auto& [type, count] : counts) parts.push_back(cat("{} {}", count, type));
  return join(parts, ", ");
}

void note_training_parts(const Net& net, const Selection& selection, ImportNotes& notes) {
  std::vector<std::string> stripped = net.other_phases;
  for (const Layer& layer : net.layers) {
    if (layer.role != Role::kTraining) continue;
    stripped.push_back(layer.type);
    if (layer.type == "SoftmaxWithLoss" && !layer.bottoms.empty() &&
        std::ranges::count(selection.outputs, layer.bottoms[0], &Selection::Port::blob) > 0) {
      notes.warnings.push_back(cat(
          "{} was left out, so '{}' holds scores; for probabilities, put a Softmax in its place",
          describe(layer), net.blobs[layer.bottoms[0]].name));
    }
  }
  notes.steps.push_back({"strip_training_layers",
                         "removes losses, metrics and other phases' layers",
                         static_cast<int>(stripped.size()), count_types(stripped)});
  for (const Selection::Port& input : selection.inputs) {
    const Layer& layer = net.layers[net.blobs[input.blob].layer];
    if (layer.role != Role::kData || !layer.text->has("transform_param")) continue;
    notes.warnings.push_back(
        cat("{} became the input '{}', without its transform_param; crop, shift and scale the data "
            "yourself",
            describe(layer), input.name));
  }
}

void describe_net(const Net& net, const Weights& weights, SourceInfo& info) {
  info.format = "caffe";
  if (!weights.path().empty()) info.files.push_back(weights.path());
  info.file_bytes += weights.file_bytes();
  for (const Layer& layer : net.layers) {
    if (layer.role != Role::kInput) ++info.operators[layer.type];
    for (const Tensor& blob : weights.of(layer)) {
      info.weight_bytes += static_cast<int64_t>(blob.byte_size());
    }
  }
}

void list_ports(const Graph& graph, SourceInfo& info) {
  for (const ValueId id : graph.inputs)
    info.inputs.push_back({graph[id].name, to_string(graph[id].type)});
  for (const Output& output : graph.outputs) {
    info.outputs.push_back(
        {output.name, to_string(output.value == kNoValue ? Type() : graph[output.value].type)});
  }
}

void import_net(const Net& net, const Weights& weights, const ImportOptions& options,
                bool needs_weights, ImportedModel& model) {
  const Selection selection = select_layers(net, options);
  const Supply supply = {net, weights, !needs_weights};
  const std::vector<InputSizes> inputs = find_input_sizes(selection, supply, options.shapes);
  Built built = build_usual(selection, inputs, supply);
  describe_net(net, weights, model.info);
  list_ports(built.graph, model.info);
  model.info.unsupported = built.unsupported;
  if (!built.unsupported.empty()) return;

  std::ranges::move(built.warnings, std::back_inserter(model.notes.warnings));
  note_training_parts(net, selection, model.notes);
  for (const InputSizes& input : inputs) {
    model.notes.usual_shapes.push_back({.name = input.name, .shapes = {input.usual}});
  }
  model.graph = build_open(selection, inputs, supply).value_or(std::move(built)).graph;
  model.graph.compact();
  check_structure(model.graph);
}

// Runs `step`, whose errors are about the file at `path`.
template <class Step>
auto within(const std::string& path, const Step& step) {
  try {
    return step();
  } catch (const Error&) {
    rethrow_with_context(path);
  }
}

ImportedModel read_pair(const std::string& path, const ImportOptions& options, bool needs_weights) {
  const std::shared_ptr<const MappedFile> file = MappedFile::open(path);
  ImportedModel model = {{.file_bytes = std::ssize(file->bytes()), .files = {path}}};
  const TextField text = within(path, [&] { return read_prototxt(file->bytes(), options); });
  for (const TextField& field : text.fields) {
    if (std::ranges::count(kNetFields, field.name) > 0) continue;
    model.notes.warnings.push_back(
        cat("the net's field '{}' (line {}) is not standard Caffe and was ignored", field.name,
            field.line));
  }
  const Net net = within(path, [&] { return read_net(text); });
  const Weights weights(net, options.weights);
  within(path, [&] { import_net(net, weights, options, needs_weights, model); });
  return model;
}

}  // namespace
}  // namespace caffe

ImportedModel read_caffe(const std::string& path, const ImportOptions& options) {
  return caffe::read_pair(path, options, /*needs_weights=*/true);
}

SourceInfo describe_caffe(const std::string& path, const ImportOptions& options) {
  return caffe::read_pair(path, options, /*needs_weights=*/!options.weights.empty()).info;
}

}  // namespace burnish
