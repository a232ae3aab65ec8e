#include "service/store/formats.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/identify.h"
#include "formats/import.h"
#include "optimize/samples.h"
#include "optimize/source.h"
#include "optimize/words.h"
#include "service/support/text.h"

namespace burnish::service {
namespace {

std::string suffix_of(const fs::path& path) { return lowercase(path.extension().string()); }

bool is_hidden(const fs::path& path) {
  return std::any_of(path.begin(), path.end(),
                     [](const fs::path& part) { return part.string().starts_with('.'); });
}

// By the file that marks such a folder.
std::string_view folder_format(const fs::path& file) {
  if (is_saved_model_file(file)) return "saved_model";
  return file.filename() == "model_index.json" ? "diffusers" : "";
}

// A solver's prototxt has none. The zeros are those of UTF-16.
bool mentions_layers(std::string_view bytes) {
  std::string text(bytes);
  std::erase(text, '\0');
  return has_part(text, "layer");
}

// Empty for what is no model. A file that is `alone` gets the benefit of the doubt, and so does a
// damaged one with a model's suffix: its task then fails with the importer's own reason.
std::string file_format(const fs::path& path, bool alone) {
  const auto file = MappedFile::open(path);
  const std::string_view head = file->bytes().substr(0, size_t{1} << 16);
  const std::optional<FileKind> kind = identify(file->bytes());
  const std::string suffix = suffix_of(path);
  if (is_offline_file(path)) return "burnish";
  if (kind && kind->is_pytorch) return "pytorch";
  if (suffix == ".py")
    return has_part(head, "_base_") || has_part(head, "model = dict(") ? "mmdetection" : "";
  if (suffix == ".yaml" || suffix == ".yml") {
    return has_part(head, "_BASE_") || has_part(head, "META_ARCHITECTURE") ? "detectron2" : "";
  }
  if (suffix == ".caffemodel" && alone) fail("a .caffemodel holds only weights; add its prototxt");

  // These suffixes are also those of tensors and solvers, so their contents must tell.
  const bool is_graph = suffix == ".pb" || suffix == ".pbtxt";
  const bool is_prototxt = suffix == ".prototxt";
  const std::optional<FileName> name = read_file_name(path);
  if (name && !name->is_companion && !is_graph && !is_prototxt) return format_name(name->framework);

  const std::optional<Framework> framework = kind ? kind->framework : std::nullopt;
  if (framework && (alone || is_graph)) return format_name(*framework);
  if (framework == Framework::kCaffe && suffix == ".txt") return "caffe";
  if (is_prototxt) return alone || mentions_layers(head) ? "caffe" : "";
  if (!alone) return "";
  if (is_graph) return "tensorflow";
  if (kind) fail("{} is {}; {}", path.filename().string(), kind->description, kind->cure);
  return "onnx";
}

bool holds_weights_for(std::string_view format, const fs::path& file) {
  const std::string suffix = suffix_of(file);
  if (format == "caffe") return suffix == ".caffemodel";
  return (format == "detectron2" || format == "mmdetection") &&
         (suffix == ".pth" || suffix == ".pkl" || suffix == ".pt");
}

}  // namespace

std::vector<std::string> model_formats() {
  std::vector<std::string> names = format_names();
  names.insert(names.end(),
               {"saved_model", "pytorch", "detectron2", "mmdetection", "diffusers", "burnish"});
  return names;
}

std::vector<FoundFile> find_models(const fs::path& folder, const Listing& listing) {
  std::map<fs::path, FoundFile> folders;
  for (const auto& [name, bytes] : listing.files) {
    const std::string_view format = folder_format(name);
    if (format.empty() || is_hidden(name)) continue;
    folders[name.parent_path()] = {name.has_parent_path() ? name.parent_path() : ".",
                                   std::string(format)};
  }

  std::vector<FoundFile> models;
  for (const auto& [name, bytes] : listing.files) {
    auto owner = folders.begin();
    while (owner != folders.end() && !is_within(name, owner->first)) ++owner;
    if (owner != folders.end()) {
      owner->second.bytes += bytes;
    } else if (const bool alone = listing.files.size() == 1; alone || !is_hidden(name)) {
      const std::string format = file_format(folder / name, alone);
      if (!format.empty()) models.push_back({name, format, bytes});
    }
  }
  for (const auto& [name, model] : folders) models.push_back(model);

  // A detector's checkpoint looks like a PyTorch model.
  const std::vector<FoundFile> all = models;
  std::erase_if(models, [&](const FoundFile& file) {
    return std::ranges::any_of(
        all, [&](const FoundFile& other) { return holds_weights_for(other.format, file.path); });
  });
  if (models.empty()) fail("no file is a model; the formats are {}", join(model_formats(), ", "));
  return models;
}

std::vector<FoundFile> find_samples(const fs::path& folder, const Listing& listing) {
  std::vector<FoundFile> samples;
  for (const auto& [name, bytes] : listing.files) {
    if (name.has_parent_path() || !is_sample_file(name)) continue;
    const std::optional<FileKind> kind = identify(MappedFile::open(folder / name)->bytes());
    if (!kind || !has_part(kind->description, "NumPy")) {
      fail("{} is {}; save it with numpy.save or numpy.savez", name.string(),
           kind ? kind->description : "not a NumPy file");
    }
    samples.push_back({name, suffix_of(name).substr(1), bytes});
  }
  if (samples.empty()) fail("there is no .npz or .npy file; give one for each sample");
  return samples;
}

bool runs_code(std::string_view format) {
  return format == "pytorch" || format == "detectron2" || format == "mmdetection" ||
         format == "diffusers";
}

std::string find_weights(const FoundFile& model, const Listing& listing) {
  std::vector<fs::path> candidates;
  for (const auto& [name, bytes] : listing.files) {
    if (is_hidden(name) || !holds_weights_for(model.format, name)) continue;
    if (fs::path(name).replace_extension() == fs::path(model.path).replace_extension()) return name;
    candidates.push_back(name);
  }
  return candidates.size() == 1 ? candidates[0] : "";
}

}  // namespace burnish::service
