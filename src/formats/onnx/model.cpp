#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "formats/identify.h"
#include "formats/onnx.h"
#include "formats/onnx/declarations.h"
#include "formats/onnx/functions.h"
#include "formats/onnx/importer.h"
#include "formats/onnx/nodes.h"

namespace burnish {
namespace onnx {
namespace {

// Says what the bytes are instead, if they are no model.
ModelProto parse_or_explain(std::string_view bytes) {
  try {
    return parse_model(bytes);
  } catch (const UnsupportedError&) {
    throw;
  } catch (const Error& error) {
    if (const std::optional<FileKind> kind = identify(bytes)) {
      if (kind->is_model && !kind->framework) {
        unsupported("the file is {}, a format that Burnish does not read yet; {}",
                    kind->description, kind->cure);
      }
      fail("the file is {}, not an ONNX model; {}", kind->description, kind->cure);
    }
    // Every writer puts ir_version first.
    if (bytes.starts_with('\x08')) {
      fail(
          "the file is truncated or damaged, or is no ONNX model ({}); download or export it again",
          error.what());
    }
    fail("the file is not an ONNX model; check the path, or export the model to ONNX");
  }
}

// What can be told without knowing any operator.
class Census {
 public:
  Census(SourceInfo& info, const std::string& path) : info_(info), path_(path) {}

  void count(const GraphProto& graph) {
    for (const TensorProto& tensor : graph.initializers) count(tensor);
    for (const NodeProto& node : graph.nodes) {
      ++info_.operators[qualified_op(node)];
      for (const AttributeProto& attribute : node.attributes) {
        if (attribute.tensor) count(*attribute.tensor);
      }
      for (const GraphProto& body : node.bodies) count(body);
    }
  }

 private:
  void count(const TensorProto& tensor) {
    for (const TensorProto& part : tensor.parts) count(part);
    if (tensor.is_external && !path_.empty()) {
      const auto [file, is_new] = files_.insert(external_path(path_, tensor));
      if (is_new) info_.files.push_back(*file);
    }
    if (!tensor.parts.empty()) return;
    // In floating point, since the sizes have not been checked.
    const std::optional<DType> dtype = dtype_from_number(tensor.data_type);
    double bytes = dtype ? static_cast<double>(size_of(*dtype)) : 1;
    for (const int64_t size : tensor.dims) bytes *= static_cast<double>(size);
    if (!dtype && tensor.raw_data) bytes = static_cast<double>(tensor.raw_data->size());
    if (bytes > 0 && bytes + static_cast<double>(info_.weight_bytes) < 0x1p62) {
      info_.weight_bytes += static_cast<int64_t>(bytes);
    }
  }

  SourceInfo& info_;
  const std::string& path_;
  std::set<std::string> files_;
};

void list_ports(const GraphProto& graph, SourceInfo& info) {
  std::set<std::string_view> weights;
  for (const TensorProto& tensor : graph.initializers) weights.insert(tensor.name);
  for (const ValueInfoProto& input : graph.inputs) {
    if (weights.contains(input.name)) continue;
    info.inputs.push_back({std::string(input.name), declared_type_text(input)});
  }
  for (const ValueInfoProto& output : graph.outputs) {
    info.outputs.push_back({std::string(output.name), declared_type_text(output)});
  }
}

// `path` is empty for a model in memory.
ImportedModel import_model(std::string_view bytes, std::shared_ptr<const void> owner,
                           const std::string& path, const ImportOptions& options) {
  ModelProto proto = parse_or_explain(bytes);
  inline_functions(proto);
  TensorReader tensors(std::move(owner), path);
  ImportedModel model = import_graph(proto, tensors, options);

  SourceInfo& info = model.info;
  info.format = "onnx";
  info.producer = proto.producer_name;
  if (!proto.producer_version.empty()) info.producer += cat(" {}", proto.producer_version);
  info.opset = proto.opset;
  info.file_bytes = std::ssize(bytes);
  if (!path.empty()) info.files = {path};
  list_ports(proto.graph, info);
  Census(info, path).count(proto.graph);
  info.file_bytes += tensors.external_bytes();
  return model;
}

}  // namespace
}  // namespace onnx

ImportedModel read_onnx(const std::string& path, const ImportOptions& options) {
  const std::shared_ptr<const MappedFile> file = MappedFile::open(path);
  try {
    ImportedModel model = onnx::import_model(file->bytes(), file, path, options);
    // Most weights are misaligned in the file, and have been copied.
    file->release_pages();
    return model;
  } catch (const Error&) {
    rethrow_with_context(path);
  }
}

ImportedModel parse_onnx(std::string_view bytes, std::shared_ptr<const void> owner,
                         const ImportOptions& options) {
  return onnx::import_model(bytes, std::move(owner), "", options);
}

}  // namespace burnish
