#include "gpu/library.h"

#include <dlfcn.h>
#include <glob.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "base/error.h"

namespace burnish::gpu {
namespace {

using Paths = std::vector<std::string>;

// Each comes after those that it needs.
constexpr std::string_view kCardLibraries[] = {
    "nvidia/*/lib/libcudart",         "nvidia/*/lib/libcublasLt", "nvidia/*/lib/libcublas",
    "nvidia/*/lib/libnvrtc",          "nvidia/*/lib/libcurand",   "nvidia/*/lib/libcufft",
    "nvidia/*/lib/libcudnn",          "tensorrt_libs/libnvinfer", "tensorrt_libs/libnvonnxparser",
    "tensorrt_libs/libnvinfer_plugin"};

Paths matches(std::string_view folder, std::string_view pattern) {
  std::string whole;
  for (const char c : folder) {
    if (std::string_view("*?[\\").find(c) != std::string_view::npos) whole += '\\';
    whole += c;
  }
  glob_t found = {};
  glob(cat("{}/{}", whole, pattern).c_str(), 0, nullptr, &found);
  Paths paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

Paths package_folders() {
  Paths folders;
  Paths prefixes;
  std::error_code error;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  // The Python module and libburnish lie inside a package, and so does the command of a repaired
  // wheel. Any other is in an environment's bin.
  Dl_info own = {};
  const bool has_path = dladdr(&kCardLibraries, &own) != 0 && own.dli_fname[0] == '/';
  for (const std::string& path : {std::string(has_path ? own.dli_fname : ""), program.string()}) {
    const size_t end = path.rfind("-packages/");
    if (end != std::string::npos) folders.push_back(path.substr(0, path.find('/', end)));
  }
  if (!error) prefixes.push_back(program.parent_path().parent_path());
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (const char* prefix = std::getenv(variable)) prefixes.emplace_back(prefix);
  }
  for (const std::string& prefix : prefixes) {
    for (std::string& folder : matches(prefix, "lib/python3*/*-packages")) {
      folders.push_back(std::move(folder));
    }
  }
  return folders;
}

// One that fails is named later, by the provider that needs it.
void preload_card_libraries(const std::string& packages) {
  for (const std::string_view name : kCardLibraries) {
    for (const std::string& path : matches(packages, cat("{}.so.[0-9]*", name))) {
      dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    }
  }
}

std::string find_library() {
  if (const char* given = std::getenv(kLibraryVariable); given && *given) return given;
  for (const std::string& folder : package_folders()) {
    const Paths found = matches(folder, "onnxruntime/capi/libonnxruntime.so.*");
    if (!found.empty()) return found.back();
  }
  return "libonnxruntime.so.1";
}

}  // namespace

void* open_onnx_runtime(bool for_card) {
  const std::string path = find_library();
  if (const size_t end = path.rfind("/onnxruntime/capi/"); for_card && end != std::string::npos) {
    preload_card_libraries(path.substr(0, end));
  }
  // Its first event is recorded before the call that turns them off can be made.
  setenv("ORT_DISABLE_TELEMETRY", "1", /*replace=*/1);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    fail("ONNX Runtime cannot be loaded ({}); install Burnish's extra 'gpu', or set {}", dlerror(),
         kLibraryVariable);
  }
  return library;
}

}  // namespace burnish::gpu
