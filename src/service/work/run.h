// Running a job: an engine's `burnish optimize` as a child process, so that a crash fails one task.
// The server and a Ray worker both do it this way.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "service/store/job.h"

namespace burnish::service {

// What the machine that runs a job adds to it.
struct Site {
  fs::path engine;
  fs::path bank;
  std::string python;
  bool trust_code = false;
  std::vector<int> cpus;
};

struct Watcher {
  std::function<void(std::string_view line)> log = [](std::string_view) {};
  std::function<void(int percent, std::string_view phase)> progress = [](int, std::string_view) {};
  // Asked many times a second.
  std::function<bool()> is_wanted;
};

// Thrown once a job is no longer wanted, and its process has been killed.
struct Abandoned : std::exception {};

// Refuses a model that can run code, unless the site trusts it.
void check_trust(const Job& job, const Site& site);

// These work in `folder`, and throw the engine's own reason if it fails.
// Gives the folder of the result. A job that was interrupted in `folder` resumes.
fs::path run_job(const Job& job, const Site& site, const fs::path& folder, const Watcher& watcher);
// Gives what `burnish inspect --json` prints.
Json inspect_job(const Job& job, const Site& site, const fs::path& folder, const Watcher& watcher);

// Gives what `burnish inspect --shapes` prints.
std::string find_shapes(const Job& job, const Site& site, const fs::path& folder,
                        const Watcher& watcher);

}  // namespace burnish::service
