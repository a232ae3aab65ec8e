#include "base/user_cache.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

namespace burnish {

std::string user_cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache && *cache == '/') return std::string(cache) + "/burnish";
  const char* home = std::getenv("HOME");
  if (!home || !*home) {
    const passwd* user = getpwuid(getuid());
    home = user ? user->pw_dir : "";
  }
  return std::string(home) + "/.cache/burnish";
}

}  // namespace burnish
