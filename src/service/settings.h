// A task's settings beyond its name, tags, models and output path. The one list checks requests,
// makes the flags of `burnish optimize`, and gives `burnish task create` its own.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "service/support/refusal.h"

namespace burnish::service {

struct Setting {
  enum Kind : uint8_t { kText, kNumber, kInteger, kNames, kSwitch };

  const char* key;
  Kind kind;
  const char* help;
  // Of `burnish optimize`. Null for one that the Planner works out.
  const char* flag = nullptr;
  // Whether `burnish inspect` takes the flag too.
  bool picks_graph = false;
  // Throws on a bad text, and gives a good one's plain spelling.
  std::string (*spell)(const std::string&) = nullptr;
};

std::span<const Setting> all_settings();

// Those of `request` that are set, checked and in their plain spelling. Empty text is not set.
Json read_settings(const Json& request);
// Such as {"--level=int8"}, of those that pick the graph, or of the others.
std::vector<std::string> flags_of(const Json& settings, bool picks_graph);

// Without repeats.
Json as_tags(const Json& value);

}  // namespace burnish::service
