#include "gpu/engine_cache.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <filesystem>

#include "base/format.h"
#include "base/user.h"
#include "runtime/offline_layout.h"

namespace burnish::gpu {

namespace fs = std::filesystem;

EngineCache::EngineCache(const std::string& card_type, std::string_view identity) {
  const std::string folder =
      cat("{}/engines/{}/{:016x}", user_cache_folder(), card_type, checksum(identity));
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
