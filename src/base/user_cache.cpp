#include "base/user_cache.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

namespace burnish {

std::string user_cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache && *cache == '/') return std::string(cache) + "/burnish";
  const char* home = std::getenv("HOME");
  if (home && *home) return std::string(home) + "/.cache/burnish";
  passwd entry = {};
  passwd* user = nullptr;
  char buffer[4096];
  getpwuid_r(getuid(), &entry, buffer, sizeof buffer, &user);
  return std::string(user ? user->pw_dir : "") + "/.cache/burnish";
}

}  // namespace burnish
