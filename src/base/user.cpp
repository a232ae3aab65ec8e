#include "base/user.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

namespace burnish {
namespace {

// Empty if the system has no entry for the user, as in many containers.
std::string account_field(char* passwd::*field) {
  passwd entry = {};
  passwd* found = nullptr;
  char buffer[4096];
  getpwuid_r(geteuid(), &entry, buffer, sizeof buffer, &found);
  return found ? entry.*field : "";
}

}  // namespace

std::string user_name() {
  const std::string name = account_field(&passwd::pw_name);
  return name.empty() ? std::to_string(geteuid()) : name;
}

std::string user_cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache && *cache == '/') return std::string(cache) + "/burnish";
  const char* home = std::getenv("HOME");
  return (home && *home ? home : account_field(&passwd::pw_dir)) + "/.cache/burnish";
}

}  // namespace burnish
