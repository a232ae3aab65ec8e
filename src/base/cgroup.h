// The limits that control groups put on this process, in either version of cgroups. `root` stands
// in for the file system's.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace burnish {

struct Cgroup {
  std::string folder;
  bool is_unified = false;  // Version 2.
};

// The groups whose limits bind it through `controller`: its own, and their ancestors.
std::vector<Cgroup> cgroups_of(const std::string& controller, const std::string& root = "");

// In cores: the least of those groups'.
std::optional<double> cpu_quota(const std::string& root = "");

}  // namespace burnish
