#include "base/cgroup.h"

#include <fstream>

#include "base/text.h"

namespace burnish {
namespace {

// Without a limit, version 1 has -1 here and version 2 has "max".
std::optional<double> quota_of(const std::string& folder, bool is_unified) {
  double quota = 0;
  double period = 0;
  if (is_unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::vector<Cgroup> cgroups_of(const std::string& controller, const std::string& root) {
  std::vector<Cgroup> found;
  std::ifstream groups(root + "/proc/self/cgroup");
  // A line is "NUMBER:CONTROLLER,...:PATH". That of version 2 names no controller.
  for (std::string number, controllers, group; std::getline(groups, number, ':') &&
                                               std::getline(groups, controllers, ':') &&
                                               std::getline(groups, group);) {
    const bool is_unified = controllers.empty();
    const bool applies = is_unified || has_part("," + controllers + ",", "," + controller + ",");
    if (!applies || !group.starts_with('/')) continue;
    // A container may have its own group mounted at the top, and no folder at its path.
    const std::string top = root + "/sys/fs/cgroup" + (is_unified ? "" : "/" + controller);
    for (;; group.resize(group.rfind('/'))) {
      found.push_back({top + group, is_unified});
      if (group.empty()) break;
    }
  }
  return found;
}

std::optional<double> cpu_quota(const std::string& root) {
  std::optional<double> least;
  for (const Cgroup& group : cgroups_of("cpu", root)) {
    const std::optional<double> quota = quota_of(group.folder, group.is_unified);
    if (quota && (!least || quota < least)) least = quota;
  }
  return least;
}

}  // namespace burnish
