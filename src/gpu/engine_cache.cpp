#include "gpu/engine_cache.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "base/format.h"
#include "runtime/offline_layout.h"

namespace burnish::gpu {
namespace {

namespace fs = std::filesystem;

// Empty unless the variable holds an absolute path.
std::string folder_in(const char* variable, std::string_view rest = "") {
  const char* value = std::getenv(variable);
  return value && *value == '/' ? cat("{}{}", value, rest) : "";
}

}  // namespace

EngineCache::EngineCache(const std::string& card_type, std::string_view identity) {
  std::string cache = folder_in("XDG_CACHE_HOME");
  if (cache.empty()) cache = folder_in("HOME", "/.cache");
  if (cache.empty()) return;
  const std::string folder =
      cat("{}/burnish/engines/{}/{:016x}", cache, card_type, checksum(identity));
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  lock_ = Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!lock_) return;
  while (flock(lock_.get(), LOCK_EX) != 0 && errno == EINTR) continue;
  folder_ = folder;
}

bool EngineCache::clear() {
  bool has_removed = false;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, ignored)) {
    has_removed |= fs::remove(entry.path(), ignored);
  }
  return has_removed;
}

}  // namespace burnish::gpu
