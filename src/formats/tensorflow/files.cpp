// Tells what a path holds, and calls its reader.
#include <algorithm>
#include <filesystem>
#include <utility>

#include "base/file.h"
#include "formats/tensorflow.h"
#include "formats/tensorflow/importer.h"
#include "formats/tensorflow/saved_model.h"
#include "formats/tensorflow/text.h"

namespace burnish {
namespace tensorflow {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWriteSavedModel =
    "restore it in TensorFlow and write a SavedModel, with model.export(folder) in Keras or "
    "tf.saved_model.save, or freeze the graph";

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::optional<fs::path> saved_model_in(const fs::path& folder) {
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    if (is_there(folder / name)) return folder / name;
  }
  return std::nullopt;
}

// TensorFlow Serving keeps each version in a folder with its number, and serves the highest.
std::optional<fs::path> newest_version_in(const fs::path& folder) {
  std::optional<fs::path> newest;
  std::pair<size_t, std::string> highest;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    const std::optional<fs::path> file = saved_model_in(entry->path());
    if (!file) continue;
    if (name.find_first_not_of("0123456789") != std::string::npos) {
      fail("the folder is no model, but holds one; name {}", entry->path().string());
    }
    if (highest < std::pair(name.size(), name)) {
      highest = {name.size(), name};
      newest = file;
    }
  }
  return newest;
}

fs::path model_file(const fs::path& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    if (const std::optional<fs::path> file = saved_model_in(path)) return *file;
    if (const std::optional<fs::path> file = newest_version_in(path)) return *file;
  } else {
    const std::string suffix = path.extension();
    const bool is_part = suffix == ".index" || suffix == ".meta" || suffix.starts_with(".data-");
    if (!is_part && path.filename() != "checkpoint" && !is_there(path.string() + ".index")) {
      return path;
    }
  }
  std::error_code ignored;
  fs::path around = fs::absolute(path, ignored);
  for (int level = 0; level < 2; ++level) {
    around = around.parent_path();
    if (saved_model_in(around)) fail("it is a part of a SavedModel; name {}", around.string());
  }
  fail("it is a checkpoint, which has a model's weights but not its graph; {}", kWriteSavedModel);
}

template <class Parse>
auto parse_or_explain(std::string_view kind, const Parse& parse) {
  try {
    return parse();
  } catch (const UnsupportedError&) {
    throw;
  } catch (const Error& error) {
    fail("the file is truncated or damaged, or is no {} ({}); download or save it again", kind,
         error.what());
  }
}

// Every writer puts a SavedModel's version first, and a GraphDef has no number there.
bool is_saved_model(std::string_view bytes) { return bytes.starts_with('\x08'); }

ImportedModel import_graph(std::string_view bytes, std::shared_ptr<const void> owner,
                           const ImportOptions& options) {
  if (!options.signature.empty() || !options.tags.empty()) {
    fail("a signature or tags are given, but a graph has none; they go with a SavedModel only");
  }
  GraphDef definition =
      parse_or_explain("TensorFlow graph", [&] { return parse_graph_def(bytes); });
  if (definition.nodes.empty()) fail("the graph has no nodes; save it again");
  Model model(std::move(definition), std::move(owner));
  const auto ports = [&](const std::vector<std::string>& names, std::string_view role) {
    std::vector<Port> found;
    for (const std::string& name : names) {
      Port port = find_port(model.network, name, role);
      if (std::ranges::count(found, port.edge, &Port::edge) == 0) found.push_back(std::move(port));
    }
    return found;
  };
  const Interface interface = {
      ports(options.inputs, "input"),
      options.outputs.empty() ? likely_outputs(model.network) : ports(options.outputs, "output")};
  ImportedModel result = model.import(interface, options, [](const Vertex&) -> Tensor {
    fail("the graph is not frozen, so the variable has no value; {}", kWriteSavedModel);
  });
  result.info.format = "tensorflow";
  result.info.producer = "tensorflow";
  return result;
}

// `folder` is that of the file. A model in memory has none.
ImportedModel import_bytes(std::string_view bytes, std::shared_ptr<const void> owner,
                           const std::string& folder, const ImportOptions& options) {
  if (is_text_form(bytes)) {
    const auto binary = std::make_shared<const std::string>(to_binary_form(bytes));
    bytes = *binary;
    owner = binary;
  }
  if (!is_saved_model(bytes)) return import_graph(bytes, std::move(owner), options);
  if (folder.empty()) {
    fail("the bytes are those of a SavedModel, whose variables lie beside it; pass its folder");
  }
  parse_or_explain("SavedModel", [&] { return find_all(bytes, 2); });
  return import_saved_model(bytes, std::move(owner), folder, options);
}

ImportedModel import_file(const fs::path& path, const ImportOptions& options) {
  const std::shared_ptr<const MappedFile> file = MappedFile::open(path);
  ImportedModel model =
      import_bytes(file->bytes(), file, path.has_parent_path() ? path.parent_path() : ".", options);
  model.info.files.insert(model.info.files.begin(), path);
  model.info.file_bytes += std::ssize(file->bytes());
  // Most weights have been copied, into another order of axes.
  file->release_pages();
  return model;
}

}  // namespace
}  // namespace tensorflow

ImportedModel read_tensorflow(const std::string& path, const ImportOptions& options) {
  try {
    return tensorflow::import_file(tensorflow::model_file(path), options);
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(path)) throw;
    rethrow_with_context(path);
  }
}

ImportedModel parse_tensorflow(std::string_view bytes, std::shared_ptr<const void> owner,
                               const ImportOptions& options) {
  ImportedModel model = tensorflow::import_bytes(bytes, std::move(owner), "", options);
  model.info.file_bytes = std::ssize(bytes);
  return model;
}

}  // namespace burnish
