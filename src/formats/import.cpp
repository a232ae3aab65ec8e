#include "formats/import.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/caffe.h"
#include "formats/identify.h"
#include "formats/onnx.h"
#include "formats/tensorflow.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

ImportedModel import_onnx(const Source& source, const ImportOptions& options) {
  const std::optional<std::string_view>& bytes = source.bytes();
  return bytes ? parse_onnx(*bytes, nullptr, options) : read_onnx(source.path(), options);
}

ImportedModel import_caffe(const Source& source, const ImportOptions& options) {
  if (source.bytes()) fail("a Caffe model cannot be read from memory; give its prototxt's path");
  return read_caffe(source.path(), options);
}

// The source is a GraphDef in memory, or the path of a graph, of a SavedModel's folder or its
// saved_model.pb, or of a checkpoint's folder, file or prefix.
ImportedModel import_tensorflow(const Source& source, const ImportOptions& options) {
  const std::optional<std::string_view>& bytes = source.bytes();
  return bytes ? parse_tensorflow(*bytes, nullptr, options)
               : read_tensorflow(source.path(), options);
}

struct Importer {
  Framework framework;
  std::string_view name;
  int atc_number;
  std::string_view noun;
  // For files whose contents do not tell: the model's own, and those that go with it. Each has a
  // space after it.
  std::string_view suffixes;
  std::string_view companions;
  ImportedModel (*read)(const Source&, const ImportOptions&);
};

constexpr Importer kImporters[] = {
    {Framework::kCaffe, "Caffe", 0, "a Caffe model", ".prototxt ", ".caffemodel .solverstate ",
     import_caffe},
    {Framework::kTensorFlow, "TensorFlow", 3, "a TensorFlow model", ".pb .pbtxt .meta ",
     ".index .ckpt ", import_tensorflow},
    {Framework::kOnnx, "ONNX", 5, "an ONNX model", ".onnx ", "", import_onnx}};

const Importer& importer_of(Framework framework) {
  const Importer* found = std::ranges::find(kImporters, framework, &Importer::framework);
  if (found == std::end(kImporters)) fail("there is no framework {}", static_cast<int>(framework));
  return *found;
}

// A SavedModel, a folder of its versions, or a checkpoint.
bool is_tensorflow_folder(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    if (is_saved_model_file(path) || path.extension() == ".index") return true;
    if (std::error_code ignored; fs::exists(path / "saved_model.pb", ignored)) return true;
  }
  return false;
}

// TensorFlow alone has models that are not one file.
bool is_tensorflow_place(const std::string& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored)) return fs::exists(path + ".index", ignored);
  return is_saved_model_file(path) || is_tensorflow_folder(path);
}

// What the first bytes say. ONNX models start with their version, and SavedModels do too.
std::optional<FileKind> kind_of(const Source& source) {
  const auto file = source.bytes() ? nullptr : MappedFile::open(source.path());
  const std::string_view bytes = source.bytes().value_or(file ? file->bytes() : "");
  const std::optional<FileKind> kind = identify(bytes);
  if (kind || !bytes.starts_with('\x08')) return kind;
  return FileKind{.description = "an ONNX model", .is_model = true, .framework = Framework::kOnnx};
}

// Refuses what is plainly not a model of `framework`, so that its importer need not.
void check_kind(const Source& source, Framework framework) {
  if (!source.bytes() && is_tensorflow_place(source.path())) {
    if (framework == Framework::kTensorFlow) return;
    fail("{}: is a TensorFlow model, not {}; leave out --framework", source.path(),
         importer_of(framework).noun);
  }
  const std::optional<FileKind> kind = kind_of(source);
  if (!kind || kind->framework == framework || kind->is_plain_text) return;
  // ONNX has no signature, so its importer tries the bytes before it believes another's.
  if (framework == Framework::kOnnx && !kind->framework) return;
  const std::string subject = source.bytes() ? "the model" : source.path() + ": the file";
  if (kind->is_model && !kind->framework) {
    unsupported("{} is {}, a format that Burnish does not read yet; {}", subject, kind->description,
                kind->cure);
  }
  fail("{} is {}, not {}; {}", subject, kind->description, importer_of(framework).noun,
       kind->framework ? "leave out the framework, which Burnish tells by itself" : kind->cure);
}

Framework checked_framework(const Source& source, const ImportOptions& options) {
  const Framework framework = framework_of(source, options);
  check_kind(source, framework);
  check_options_suit(framework, options);
  return framework;
}

}  // namespace

std::optional<Framework> framework_named(std::string_view name) {
  for (const Importer& importer : kImporters) {
    if (name == std::to_string(importer.atc_number) ||
        lowercase(name) == lowercase(importer.name)) {
      return importer.framework;
    }
  }
  return std::nullopt;
}

std::string list_frameworks() {
  std::vector<std::string> items;
  for (const Importer& each : kImporters)
    items.push_back(cat("{} ({})", each.atc_number, each.name));
  return cat("{} or {}", join(std::span(items).first(items.size() - 1), ", "), items.back());
}

std::string format_name(Framework framework) { return lowercase(importer_of(framework).name); }

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  for (const Importer& importer : kImporters) names.push_back(format_name(importer.framework));
  return names;
}

std::optional<FileName> read_file_name(const std::string& path) {
  const std::string suffix = lowercase(fs::path(path).extension().native());
  if (suffix.starts_with(".data-") || fs::path(path).filename() == "checkpoint")
    return FileName{Framework::kTensorFlow, true};
  if (suffix.empty()) return std::nullopt;
  for (const Importer& importer : kImporters) {
    if (has_part(importer.suffixes, suffix + ' ')) return FileName{importer.framework, false};
    if (has_part(importer.companions, suffix + ' ')) return FileName{importer.framework, true};
  }
  return std::nullopt;
}

bool is_saved_model_file(const std::string& path) {
  return is_among(fs::path(path).filename().native(), {"saved_model.pb", "saved_model.pbtxt"});
}

Framework framework_of(const Source& source, const ImportOptions& options) {
  if (const std::optional<Framework> stated = source.framework()) return *stated;
  if (!source.bytes() && is_tensorflow_place(source.path())) return Framework::kTensorFlow;
  const Framework usual = options.weights.empty() ? Framework::kOnnx : Framework::kCaffe;
  const Framework likely = read_file_name(source.path()).value_or(FileName{usual}).framework;
  return kind_of(source).value_or(FileKind()).framework.value_or(likely);
}

void check_options_suit(std::optional<Framework> framework, const ImportOptions& options) {
  const std::string_view noun = framework ? importer_of(*framework).noun : "an offline model";
  if (framework != Framework::kCaffe && !options.weights.empty()) {
    fail("weights are given, but {} holds its own; they go with a Caffe .prototxt only", noun);
  }
  if (framework != Framework::kTensorFlow && !(options.signature.empty() && options.tags.empty())) {
    fail("a signature or tags are given, but {} has none; they go with a SavedModel only", noun);
  }
}

ImportedModel import_model(const Source& source, const ImportOptions& options) {
  return importer_of(checked_framework(source, options)).read(source, options);
}

SourceInfo describe_model(const Source& source, const ImportOptions& options) {
  const Framework framework = checked_framework(source, options);
  if (framework == Framework::kCaffe && !source.bytes())
    return describe_caffe(source.path(), options);
  return importer_of(framework).read(source, options).info;
}

void require_supported(const SourceInfo& info) {
  if (info.unsupported.empty()) return;
  unsupported(
      "{} uses what Burnish does not support yet:\n  {}\nIf only a part of the model is "
      "wanted, name the inputs and outputs at which to cut it.",
      info.files.empty() ? "the model" : info.files[0], join(info.unsupported, "\n  "));
}

}  // namespace burnish
