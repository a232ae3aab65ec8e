#include "optimize/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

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

struct CgroupVersion {
  std::string_view marker;  // In /proc/self/cgroup, before the group's path.
  std::string_view mount;
  std::string_view limit;
  std::string_view usage;
  std::string_view prefix;  // Of the keys in memory.stat that count subgroups too.
};

constexpr CgroupVersion kCgroupVersions[] = {
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "total_"},
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", ""},
};

// Any ancestor of the group may hold the limit.
void apply_cgroup(std::optional<Room>& room, const std::string& root, const CgroupVersion& version,
                  std::string group) {
  for (;; group.resize(group.rfind('/'))) {
    const std::string folder = cat("{}{}{}/", root, version.mount, group);
    if (const std::optional<int64_t> limit = read_number(cat("{}{}", folder, version.limit))) {
      // Cached files count as used, but give way.
      int64_t used = read_number(cat("{}{}", folder, version.usage)).value_or(0);
      for (const char* cache : {"active_file ", "inactive_file "}) {
        used -= read_number(folder + "memory.stat", cat("{}{}", version.prefix, cache)).value_or(0);
      }
      tighten(room, *limit - std::max<int64_t>(used, 0), "the cgroup's memory limit");
    }
    if (!group.starts_with('/')) return;
  }
}

}  // namespace

std::vector<int> allowed_cores() {
  cpu_set_t mask;
  const bool known = sched_getaffinity(0, sizeof mask, &mask) == 0;
  const int64_t count = known ? CPU_SETSIZE : sysconf(_SC_NPROCESSORS_ONLN);
  std::vector<int> cores;
  for (int core = 0; core < count; ++core) {
    if (!known || CPU_ISSET(core, &mask)) cores.push_back(core);
  }
  return cores;
}

std::optional<Room> memory_room(const std::string& root) {
  std::optional<Room> room;
  if (const auto free = read_number(root + "/proc/meminfo", "MemAvailable:")) {
    tighten(room, *free * 1024, "the machine");
  }
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    for (const CgroupVersion& version : kCgroupVersions) {
      const size_t at = line.find(version.marker);
      if (at != std::string::npos) {
        apply_cgroup(room, root, version, line.substr(at + version.marker.size()));
      }
    }
  }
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
