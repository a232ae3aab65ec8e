// The limit that control groups put on this process's CPU time.
#pragma once

#include <optional>
#include <string>

namespace burnish {

// In cores: the least of its own group's and its ancestors', in either version of cgroups. `root`
// stands in for the file system's.
std::optional<double> cpu_quota(const std::string& root = "");

}  // namespace burnish
