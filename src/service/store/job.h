// What a task asks of `burnish optimize`, with every name resolved. It is stored with the task, and
// travels to a worker.
#pragma once

#include <string>
#include <vector>

#include "service/support/files.h"
#include "service/support/refusal.h"

namespace burnish::service {

struct Job {
  // The model's folder, and two paths within it. The weights may be empty.
  std::string folder;
  std::string file;
  std::string weights;
  // Files or folders, or empty.
  std::string test_data;
  std::string calib_data;
  std::string tensor_info;
  // Those that say which graph to read, and those that say what to do with it.
  std::vector<std::string> source_flags;
  std::vector<std::string> flags;
  bool needs_scales = false;
  bool runs_code = false;
  std::string engine;
  // The offline model's name.
  std::string result;
  // Where it is to be saved.
  std::string output_path;

  fs::path model() const { return file == "." ? fs::path(folder) : fs::path(folder) / file; }
};

void to_json(Json& json, const Job& job);
void from_json(const Json& json, Job& job);

// In a result's folder, beside the offline model.
constexpr const char* kJsonReport = "report.json";
constexpr const char* kHtmlReport = "report.html";

}  // namespace burnish::service
