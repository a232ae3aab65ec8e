#include "service/store/job.h"

#include <nlohmann/json.hpp>

namespace burnish::service {
namespace {

void visit_members(auto& job, const auto& visit) {
  visit("folder", job.folder);
  visit("file", job.file);
  visit("weights", job.weights);
  visit("test_data", job.test_data);
  visit("calib_data", job.calib_data);
  visit("tensor_info", job.tensor_info);
  visit("source_flags", job.source_flags);
  visit("flags", job.flags);
  visit("needs_scales", job.needs_scales);
  visit("runs_code", job.runs_code);
  visit("engine", job.engine);
  visit("result", job.result);
  visit("output_path", job.output_path);
}

}  // namespace

void to_json(Json& json, const Job& job) {
  visit_members(job, [&](const char* key, const auto& value) { json[key] = value; });
}

// A job that an earlier release stored may lack a key.
void from_json(const Json& json, Job& job) {
  visit_members(job, [&](const char* key, auto& value) { value = json.value(key, value); });
}

}  // namespace burnish::service
