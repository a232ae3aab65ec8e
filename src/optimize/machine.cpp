#include "optimize/machine.h"

#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "base/cgroup.h"
#include "base/format.h"

namespace burnish {
namespace {

// The number after `key` at the start of a line. Without a key, the first in the file.
std::optional<int64_t> read_number(const std::string& path, std::string_view key = "") {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    int64_t number = 0;
    if (line.starts_with(key) && std::istringstream(line.substr(key.size())) >> number) {
      return number;
    }
  }
  return std::nullopt;
}

void tighten(std::optional<Room>& room, int64_t bytes, std::string_view limit) {
  if (!room || bytes < room->bytes) room = {std::max<int64_t>(bytes, 0), std::string(limit)};
}

void apply_cgroup(std::optional<Room>& room, const Cgroup& group) {
  const auto read = [&](std::string_view name, std::string_view key = "") {
    return read_number(cat("{}/memory.{}", group.folder, name), key);
  };
  const std::optional<int64_t> limit = read(group.is_unified ? "max" : "limit_in_bytes");
  if (!limit) return;
  int64_t used = read(group.is_unified ? "current" : "usage_in_bytes").value_or(0);
  // Cached files count as used, but give way. Version 1 counts subgroups' under keys of their own.
  for (const char* cache : {"active_file ", "inactive_file "}) {
    used -= read("stat", cat("{}{}", group.is_unified ? "" : "total_", cache)).value_or(0);
  }
  tighten(room, *limit - std::max<int64_t>(used, 0), "the cgroup's memory limit");
}

}  // namespace

std::optional<Room> memory_room(const std::string& root) {
  std::optional<Room> room;
  if (const auto free = read_number(root + "/proc/meminfo", "MemAvailable:")) {
    tighten(room, *free * 1024, "the machine");
  }
  for (const Cgroup& group : cgroups_of("memory", root)) apply_cgroup(room, group);
  rlimit limit = {};
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur <= INT64_MAX) {
    const int64_t used = read_number(root + "/proc/self/status", "VmSize:").value_or(0) * 1024;
    tighten(room, static_cast<int64_t>(limit.rlim_cur) - used, "the process's limit (ulimit -v)");
  }
  return room;
}

std::optional<Room> disk_room(const std::string& folder) {
  std::optional<Room> room;
  struct statvfs disk = {};
  // Some file systems have no size to tell.
  if (statvfs(folder.c_str(), &disk) == 0 && disk.f_blocks > 0) {
    const uint64_t blocks = geteuid() == 0 ? disk.f_bfree : disk.f_bavail;
    tighten(room, static_cast<int64_t>(std::min<uint64_t>(blocks * disk.f_frsize, INT64_MAX)),
            "the disk");
  }
  rlimit limit = {};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur <= INT64_MAX) {
    tighten(room, static_cast<int64_t>(limit.rlim_cur), "the file size limit (ulimit -f)");
  }
  return room;
}

}  // namespace burnish
