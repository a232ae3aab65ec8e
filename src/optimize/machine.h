// What the machine has to spare at this moment.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace burnish {

// How much more can be had, and what sets that limit.
struct Room {
  int64_t bytes = 0;
  std::string limit;
};

// The least that the machine and this process's cgroups leave. `root` is where /proc and /sys are.
std::optional<Room> memory_room(const std::string& root = "");
// For a new file in `folder`.
std::optional<Room> disk_room(const std::string& folder);

}  // namespace burnish
