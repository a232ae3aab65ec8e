#include "service/inference/metrics.h"

#include <unistd.h>

#include <fstream>

#include "base/format.h"

namespace burnish::service {
namespace {

class MetricsPage {
 public:
  void begin(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    text += cat("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
  }

  // `rest` is what follows the name: a suffix, labels or both.
  template <class Number>
  void add(std::string_view rest, Number value) {
    text += cat("{}{} {}\n", name_, rest, value);
  }

  std::string text;

 private:
  std::string_view name_;
};

int64_t resident_memory() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

std::string write_metrics(const Endpoints& endpoints, const std::map<std::string, int64_t>& tasks) {
  std::map<std::string, Traffic> models;
  for (const auto& [name, endpoint] : endpoints.all()) {
    models[cat("model=\"{}\"", name)] = endpoint->traffic();
  }

  MetricsPage page;
  page.begin("burnish_inference_requests_total", "counter", "Requests, by how they ended.");
  for (const auto& [model, traffic] : models) {
    page.add(cat("{{{},outcome=\"answered\"}}", model), traffic.answered);
    page.add(cat("{{{},outcome=\"failed\"}}", model), traffic.failed);
    page.add(cat("{{{},outcome=\"refused\"}}", model), traffic.refused);
  }
  page.begin("burnish_inference_in_flight", "gauge", "Requests that are waiting or running.");
  for (const auto& [model, traffic] : models) page.add(cat("{{{}}}", model), traffic.in_flight);

  page.begin("burnish_inference_seconds", "histogram", "From a request's head to its answer.");
  for (const auto& [model, traffic] : models) {
    for (size_t i = 0; i < traffic.within.size(); ++i) {
      page.add(cat("_bucket{{{},le=\"{}\"}}", model, Traffic::kBuckets[i]), traffic.within[i]);
    }
    page.add(cat("_bucket{{{},le=\"+Inf\"}}", model), traffic.answered);
    page.add(cat("_sum{{{}}}", model), traffic.seconds);
    page.add(cat("_count{{{}}}", model), traffic.answered);
  }

  if (!tasks.empty()) page.begin("burnish_tasks", "gauge", "Tasks, by status.");
  for (const auto& [status, count] : tasks) page.add(cat("{{status=\"{}\"}}", status), count);
  page.begin("process_resident_memory_bytes", "gauge", "The server's resident memory.");
  page.add("", resident_memory());
  return page.text;
}

}  // namespace burnish::service
