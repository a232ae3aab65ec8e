// `burnish serve` and `burnish worker`.
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/arguments.h"
#include "cli/service/commands.h"
#include "cli/terminal.h"
#include "service/support/instance_types.h"
#include "service/support/json.h"
#include "service/support/process.h"
#include "service/support/text.h"
#include "service/work/engines.h"
#include "service/work/ray_group.h"
#include "service/work/worker.h"

namespace burnish::cli {
namespace {

std::map<std::string, std::string> by_name(const std::vector<std::string>& pairs,
                                           std::string_view flag, std::string_view type) {
  std::map<std::string, std::string> named;
  for (const std::string& pair : pairs) {
    const auto [name, value] = service::split_once(pair, '=');
    if (name.empty() || value.empty()) throw UsageError(cat("{} takes NAME={}", flag, type));
    if (!named.emplace(name, value).second) throw UsageError(cat("{} has '{}' twice", flag, name));
  }
  return named;
}

}  // namespace

std::string given_token() {
  const char* token = std::getenv("BURNISH_TOKEN");
  return std::string(trimmed(token ? token : ""));
}

void serve_command(const ServiceArguments& arguments) {
  service::ServeOptions options = arguments.serve;
  options.token = given_token();
  options.models = by_name(arguments.served_models, "--model", "FILE");
  if (!options.home && options.models.empty()) {
    throw UsageError("give --home DIR for the service, or --model NAME=FILE for inference alone");
  }
  try {
    for (const auto& [name, url] : by_name(arguments.clusters, "--ray", "URL")) {
      options.clusters[name] = service::http::Url::parse(url);
    }
    if (!arguments.tune_cpus.empty()) options.tune_cpus = service::parse_cpus(arguments.tune_cpus);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  service::serve(options, {[](std::string_view line) { print(cat("{}\n", line)); },
                           [](std::string_view message) { complain("warning", message); }});
}

void worker_command(const ServiceArguments& arguments) {
  if (arguments.has("describe")) return print(service::dump(service::describe_own_engine()) + "\n");
  if (arguments.has("resources")) {
    service::Json resources;
    for (const std::string& type : service::own_instance_types()) {
      resources[service::ray_resource(type)] = 1;
    }
    return print(service::dump(resources) + "\n");
  }
  if (arguments.subject.empty()) throw UsageError("give a task's id, --resources or --describe");
  service::work_on(arguments.subject, service::http::Url::parse(arguments.server), given_token());
}

}  // namespace burnish::cli
