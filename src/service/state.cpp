#include "service/state.h"

#include <unistd.h>

#include "service/support/process.h"
#include "service/support/text.h"
#include "service/work/local_group.h"
#include "service/work/ray_group.h"

namespace burnish::service {
namespace {

http::Url url_for_workers(const ServeOptions& options, http::Url url) {
  if (!options.public_url.empty()) return http::Url::parse(options.public_url);
  char name[256] = {};
  const bool is_everywhere = url.host == "0.0.0.0" || url.host == "::";
  if (is_everywhere && gethostname(name, sizeof name - 1) == 0) url.host = name;
  return url;
}

// A task has another working folder.
std::string from_anywhere(const std::string& program) {
  return has_part(program, "/") ? fs::absolute(program).string() : program;
}

}  // namespace

State::State(const ServeOptions& options, const http::Url& url, Endpoints& endpoints)
    : max_upload_bytes(options.max_upload_mb * 1'000'000),
      engines(options.engines),
      home(*options.home, options.roots),
      site{Engine::own().path, home.bank(), from_anywhere(options.python), options.trust_code,
           options.tune_cpus},
      models(home, Catalog::Kind::kModels),
      datasets(home, Catalog::Kind::kDatasets),
      tasks(home),
      saved(home, tasks),
      deployments(home, saved, endpoints) {
  home.sweep(home.uploads(), "entries");
  std::vector<std::string> names = {LocalGroup::kName};
  for (const auto& [name, dashboard] : options.clusters) {
    if (name == LocalGroup::kName)
      fail("'{}' is this machine; give the cluster another name", name);
    groups.push_back(
        std::make_unique<RayGroup>(name, dashboard, url_for_workers(options, url), tasks));
    names.push_back(name);
  }
  groups.insert(groups.begin(), std::make_unique<LocalGroup>(home, tasks, engines, site));
  tasks.fail_outside(names);
}

Group* State::group(std::string_view name) const {
  for (const std::unique_ptr<Group>& each : groups) {
    if (each->name == name) return each.get();
  }
  return nullptr;
}

}  // namespace burnish::service
