#include "cli/destinations.h"

#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "formats/import.h"
#include "optimize/samples.h"

namespace burnish::cli {
namespace {

namespace fs = std::filesystem;

// Holds for files that do not exist yet, too.
bool same_place(const fs::path& a, const fs::path& b) {
  const auto folder = [](const fs::path& path) { return (path.parent_path() / ".").string(); };
  return same_file(a, b) || (a.filename() == b.filename() && same_file(folder(a), folder(b)));
}

}  // namespace

void Destinations::protect(const std::vector<std::string>& paths, std::string_view role) {
  for (const std::string& path : paths) taken_.push_back({path, std::string(role)});
}

void Destinations::claim(const std::string& path, std::string_view role) {
  for (const Taken& taken : taken_) {
    if (same_place(path, taken.path)) {
      fail("{}: {} would replace {}; choose another path", path, role, taken.role);
    }
  }
  // A name that is too long would only show when the finished file is given it.
  std::error_code error;
  if (!fs::exists(path, error) && error) fail("{}: cannot be written: {}", path, error.message());

  const DeferInterrupt defer;
  const AtomicFile trial(path);
  protect({path}, role);
}

Destinations protecting_inputs(const Arguments& arguments,
                               const std::vector<std::string>& model_files) {
  Destinations destinations;
  destinations.protect({arguments.model}, "the source model");
  if (!arguments.options.weights.empty())
    destinations.protect({arguments.options.weights}, "the weights");
  destinations.protect(model_files, "the source model's external data");
  if (arguments.test_data) {
    destinations.protect(sample_files(*arguments.test_data), "the test data");
  }
  if (arguments.calib_data) {
    destinations.protect(sample_files(*arguments.calib_data), "the calibration data");
  }
  if (arguments.shape_file) destinations.protect({*arguments.shape_file}, "the file of shapes");
  return destinations;
}

void check_suffix(const std::string& path, bool is_onnx) {
  const std::string suffix = lowercase(fs::path(path).extension().native());
  const std::optional<FileName> name = read_file_name(path);
  if (name && name->framework == Framework::kOnnx) {
    if (is_onnx) return;
    fail("{}: an offline model is not ONNX; name it .burnish, or use `burnish export`", path);
  }
  if (name || is_among(suffix, {".pt", ".pth", ".pt2"}) || (is_onnx && suffix == ".burnish")) {
    fail("{}: is named as another format's file; end the name in {}", path,
         is_onnx ? ".onnx" : ".burnish");
  }
}

void write_file(const std::string& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace burnish::cli
