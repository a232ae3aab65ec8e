#include "formats/identify.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "base/error.h"
#include "base/text.h"
#include "formats/wire.h"

namespace burnish {
namespace {

using namespace std::string_view_literals;

constexpr size_t kHeadBytes = 4096;

constexpr FileKind foreign_model(std::string_view description, std::string_view cure) {
  return {description, cure, true, false};
}
constexpr FileKind model_of(Framework framework, std::string_view description) {
  return {description, "name it as the model, and no framework", true, false, false, framework};
}
constexpr FileKind stand_in(std::string_view description, std::string_view cure) {
  return {description, cure, false, true};
}

constexpr FileKind pytorch_file(std::string_view description) {
  return {.description = description,
          .cure = "name its file as the model, and no framework",
          .is_model = true,
          .is_pytorch = true};
}

constexpr std::string_view kLoadIntoModule =
    "load them into the PyTorch module, and pass that to burnish.optimize";
constexpr std::string_view kConvertWithTf2onnx = "convert it to ONNX with tf2onnx";
constexpr std::string_view kUseTheSource = "use an ONNX export of the model that it was made from";
constexpr std::string_view kUnpack = "unpack it, and name the model inside";
constexpr std::string_view kNameTheModel = "name the model's file instead";
constexpr std::string_view kExportFromKeras =
    "load it with keras.models.load_model, then pass the model itself to burnish.optimize, or "
    "write a SavedModel with model.export(folder)";

constexpr FileKind kTensorFlowGraph = model_of(Framework::kTensorFlow, "a TensorFlow graph");
constexpr FileKind kCaffeModel = model_of(Framework::kCaffe, "a Caffe model");
constexpr FileKind kPickle = pytorch_file("a Python pickle, such as an old PyTorch checkpoint");

struct Signature {
  size_t offset;
  std::string_view magic;
  FileKind kind;
};

constexpr Signature kSignatures[] = {
    {0, "version https://git-lfs",
     stand_in("a Git LFS pointer", "fetch the real file with `git lfs pull`")},
    {0, "/annex/objects/",
     stand_in("a git-annex pointer", "fetch the real file with `git annex get`")},
    {0, "\x89HDF\r\n", foreign_model("an HDF5 file, such as a Keras model", kExportFromKeras)},
    {4, "TFL3", foreign_model("a TensorFlow Lite model", kConvertWithTf2onnx)},
    {4, "ORTM", foreign_model("a model in ONNX Runtime's own format", kUseTheSource)},
    {0, "GGUF", foreign_model("a GGUF model", kUseTheSource)},
    {0, "\x80\x02", kPickle},
    {0, "\x80\x03", kPickle},
    {0, "\x80\x04", kPickle},
    {0, "\x80\x05", kPickle},
    {0, "\x1f\x8b", {"compressed with gzip", kUnpack}},
    {0, "\xfd\x37zXZ", {"compressed with xz", kUnpack}},
    {0, "BZh", {"compressed with bzip2", kUnpack}},
    {0, "\x28\xb5\x2f\xfd", {"compressed with zstd", kUnpack}},
    {257, "ustar", {"a tar archive", kUnpack}},
    {0,
     "\x89"
     "BURNISH",
     {"an offline model", "name the .onnx file that it was made from"}},
    {0, "\x93NUMPY", {"a NumPy array", kNameTheModel}},
    {0, "\x89PNG", {"a PNG image", kNameTheModel}},
    {0, "\xff\xd8\xff", {"a JPEG image", kNameTheModel}},
    {0, "%PDF", {"a PDF document", kNameTheModel}},
};

FileKind identify_zip(std::string_view head) {
  if (has_part(head, "data.pkl") || has_part(head, "/data/") || has_part(head, "/code/") ||
      has_part(head, "serialized_exported_program")) {
    return pytorch_file("a PyTorch checkpoint, program or TorchScript archive");
  }
  if (has_part(head, "keras_version")) return foreign_model("a Keras model", kExportFromKeras);
  if (has_part(head, ".npy")) return {"a NumPy archive", kNameTheModel};
  return {"a zip archive", kUnpack};
}

FileKind identify_text(std::string_view head) {
  std::string text = lowercase(head);
  if (has_part(text, "<html") || has_part(text, "<!doctype html")) {
    return stand_in("an HTML page", "download the file itself, from its raw or download link");
  }
  if (has_part(text, "<net ")) return foreign_model("an OpenVINO model", kUseTheSource);
  if (has_part(text, "ir_version") || has_part(text, "irversion")) {
    return foreign_model("ONNX in a text form", "save it in binary with onnx.save");
  }
  std::erase_if(text, [](unsigned char c) { return std::isspace(c) || c == ':'; });
  if (has_part(text, "node{") || has_part(text, "meta_graphs{")) return kTensorFlowGraph;
  if (has_part(text, "layer{") || has_part(text, "layers{")) return kCaffeModel;
  return {.description = "text",
          .cure = "if it was downloaded, it may hold the server's error message",
          .is_plain_text = true};
}

// Protobuf files have no signature, but their first fields tell them apart. ONNX models start with
// a number and a short name.
std::optional<FileKind> identify_protobuf(std::string_view bytes) {
  constexpr uint32_t kCaffeLayer = 100;
  const Field first = Field::take(bytes);
  const Field second = Field::take(bytes);
  if (first.number() != 1) return std::nullopt;
  if (first.wire() == Field::kVarint) {
    if (second.number() != 2 || first.integer() != 1 || is_text(second.bytes())) {
      return std::nullopt;
    }
    return model_of(Framework::kTensorFlow, "a TensorFlow SavedModel");
  }
  // A node, which starts with its name, or else the network's name.
  if (first.bytes().starts_with('\n')) return kTensorFlowGraph;
  if (!is_text(first.bytes())) return std::nullopt;
  if (second.number() == kCaffeLayer || second.number() <= 3) return kCaffeModel;
  return std::nullopt;
}

}  // namespace

bool is_text(std::string_view bytes) {
  constexpr char kDosEnd = '\x1a';
  return std::ranges::none_of(bytes.substr(0, kHeadBytes), [](unsigned char c) {
    return std::iscntrl(c) && !std::isspace(c) && c != kDosEnd;
  });
}

std::optional<FileKind> identify(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, kHeadBytes);
  if (head.empty()) return stand_in("empty", "download or save it again");
  if (head.find_first_not_of('\0') == std::string_view::npos && head.size() == kHeadBytes) {
    return stand_in("blank, as an unfinished download is", "download or save it again");
  }
  const auto holds = [&](size_t offset, std::string_view magic) {
    return offset < head.size() && head.substr(offset).starts_with(magic);
  };
  for (const Signature& signature : kSignatures) {
    if (holds(signature.offset, signature.magic)) return signature.kind;
  }
  if (holds(0, "PK\x03\x04")) return identify_zip(head);
  // The end of the header's 64-bit length, then the header.
  if (holds(4, "\0\0\0\0{\""sv)) {
    return foreign_model("a safetensors file, which holds weights but no graph", kLoadIntoModule);
  }
  if (is_text(head)) return identify_text(head);
  try {
    return identify_protobuf(bytes);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace burnish
