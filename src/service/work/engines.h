// The installed Burnishes that tasks may run with.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "service/support/files.h"
#include "service/support/refusal.h"

namespace burnish::service {

struct Engine {
  // What a task calls it: its version, unless the operator gives it a name.
  std::string name;
  std::string version;
  fs::path path;
  std::vector<std::string> formats;

  // This program.
  static Engine own();
  // Asks the program at `path`.
  static Engine at(const fs::path& path);
};

// What `burnish worker --describe` prints, for Engine::at.
Json describe_own_engine();

class Engines {
 public:
  // Each of `others` is PATH or NAME=PATH.
  explicit Engines(const std::vector<std::string>& others);

  const Engine& named(std::string_view name) const;
  // The names of those that read `format`, the latest first.
  std::vector<std::string> reading(std::string_view format) const;

 private:
  std::vector<Engine> engines_;
};

}  // namespace burnish::service
