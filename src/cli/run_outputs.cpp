#include "cli/run_outputs.h"

#include <cctype>
#include <set>

#include "base/text.h"
#include "cli/destinations.h"
#include "formats/tensor_file.h"
#include "ir/elements.h"
#include "optimize/words.h"

namespace burnish::cli {
namespace {

// In the order of OutputFormat.
constexpr std::string_view kExtensions[] = {"npy", "bin", "txt"};
constexpr size_t kLongestStem = 100;

std::string safe_stem(const std::string& name) {
  std::string stem = name.empty() ? "output" : name.substr(0, kLongestStem);
  for (char& letter : stem) {
    // A leading dot hides a file, and a leading dash looks like a flag.
    const bool inner = &letter != stem.data() && (letter == '.' || letter == '-');
    if (!inner && std::isalnum(static_cast<unsigned char>(letter)) == 0) letter = '_';
  }
  return stem;
}

// A line for each run along the last axis. Floats have just the digits that read back exactly.
std::string as_text(const Tensor& tensor) {
  const int64_t row = tensor.rank() == 0 ? 1 : tensor.shape().back();
  std::string text;
  visit_dtype(tensor.dtype(), [&]<class T>(T) {
    int64_t count = 0;
    for (const T value : tensor.values<T>()) {
      if constexpr (std::is_arithmetic_v<T>) {
        text += cat("{}", +value);
      } else {
        text += cat("{}", static_cast<float>(value));
      }
      text += ++count % row == 0 ? '\n' : ' ';
    }
  });
  return text;
}

}  // namespace

std::vector<std::string> output_paths(const Graph& graph, const std::string& folder,
                                      OutputFormat format) {
  std::vector<std::string> paths;
  std::set<std::string> taken;
  for (const Output& output : graph.outputs) {
    const std::string wanted = safe_stem(output.name);
    std::string stem = wanted;
    for (int n = 2; !taken.insert(lowercase(stem)).second; ++n) stem = cat("{}_{}", wanted, n);
    paths.push_back(cat("{}{}{}.{}", folder, folder.ends_with('/') ? "" : "/", stem,
                        kExtensions[static_cast<size_t>(format)]));
  }
  return paths;
}

void write_output(const std::string& path, const Tensor& tensor, OutputFormat format) {
  switch (format) {
    case OutputFormat::kNpy:
      // NumPy has no bfloat16.
      return write_npy(
          path, tensor.dtype() == DType::kBFloat16 ? converted(tensor, DType::kFloat32) : tensor);
    case OutputFormat::kBin:
      return write_file(path, {static_cast<const char*>(tensor.data()), tensor.byte_size()});
    case OutputFormat::kTxt:
      return write_file(path, as_text(tensor));
  }
}

}  // namespace burnish::cli
