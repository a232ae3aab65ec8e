#include "gpu/folders.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/error.h"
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

ScratchFolder::ScratchFolder() {
  std::string parent = folder_in("TMPDIR");
  if (parent.empty()) parent = "/tmp";
  root_ = parent + "/burnish-gpu-XXXXXX";
  if (!mkdtemp(root_.data())) {
    fail("cannot make a folder in {}: {}; set TMPDIR", parent, std::strerror(errno));
  }
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

EngineCache::EngineCache(const std::string& card_type, std::string_view identity) {
  std::string cache = folder_in("XDG_CACHE_HOME");
  if (cache.empty()) cache = folder_in("HOME", "/.cache");
  if (cache.empty()) return;
  const std::string folder =
      cat("{}/burnish/engines/{}/{:016x}", cache, card_type, checksum(identity));
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  lock_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (lock_ < 0) return;
  while (flock(lock_, LOCK_EX) != 0 && errno == EINTR) continue;
  folder_ = folder;
}

EngineCache::~EngineCache() {
  if (lock_ >= 0) close(lock_);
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
