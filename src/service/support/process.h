// Child processes, and the signals that end this one.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "service/support/files.h"

namespace burnish::service {

struct Invocation {
  // The program's path, then its arguments. No shell sees them.
  std::vector<std::string> arguments;
  // Its working and temporary folder. Empty means ours.
  fs::path folder;
  // Empty means ours.
  std::vector<int> cpus;
};

struct Listeners {
  std::function<void(std::string_view line)> output;
  std::function<void(std::string_view line)> errors;
  // Asked many times a second. False kills the child.
  std::function<bool()> is_wanted;
};

// Gives the status of wait(2), or nothing if the child was not wanted. The child gets no token,
// takes its own children along when it ends, and dies if this process does.
std::optional<int> run_process(const Invocation& invocation, const Listeners& listeners);

// From a list such as "0,2-3". Throws unless this process may use them all.
std::vector<int> parse_cpus(std::string_view list);
// Leaves `cpus` to others, unless they are all that there is. For this thread, and those it starts.
void stay_off(const std::vector<int>& cpus);

// Holds back SIGTERM and SIGINT in this thread and those it starts, so that they can be asked for.
void hold_stop_signals();
// Whether one has come, or comes within `seconds`.
bool await_stop_signal(double seconds);

}  // namespace burnish::service
