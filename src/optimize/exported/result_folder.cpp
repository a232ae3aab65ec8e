#include "optimize/exported/result_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <vector>

#include "base/error.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

// Without a trailing slash or a link, so that it has a name to be swapped under.
fs::path place_of(const std::string& path) {
  const fs::path place = fs::weakly_canonical(fs::absolute(path));
  return place.has_filename() ? place : place.parent_path();
}

// Not every file system can do it in one step.
void swap_folders(const fs::path& a, const fs::path& b) {
  if (renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0) return;
  const fs::path aside = a.string() + ".old";
  fs::rename(b, aside);
  fs::rename(a, b);
  fs::rename(aside, a);
}

}  // namespace

void check_result_folder(const std::string& path) {
  if (path.empty()) fail("the output path is empty; name a folder");
  try {
    const fs::path place = place_of(path);
    if (access(place.parent_path().c_str(), W_OK) != 0) {
      fail("{}: cannot be written: {}", path, std::strerror(errno));
    }
    if (!fs::exists(place)) return;
    if (!fs::is_directory(place)) fail("{}: is a file, but this model is saved as a folder", path);
    if (!fs::is_empty(place) && !fs::exists(place / "burnish.json")) {
      fail("{}: holds other files, which are never replaced; name a new folder", path);
    }
  } catch (const fs::filesystem_error& error) {
    fail("{}: cannot be written: {}", path, error.code().message());
  }
}

void write_result_folder(const std::string& path,
                         const std::function<void(const std::string&)>& fill) {
  check_result_folder(path);
  static std::atomic<int> serial;
  const fs::path place = place_of(path);
  const fs::path staging = place.parent_path() / cat(".burnish-{}-{}.tmp", getpid(), serial++);
  std::error_code ignored;
  try {
    fs::create_directory(staging);
    try {
      fill(staging);
    } catch (...) {
      fs::remove_all(staging, ignored);
      throw;
    }
    if (!fs::exists(place)) return fs::rename(staging, place);
    swap_folders(staging, place);
    for (const fs::path& old : std::vector<fs::path>(fs::directory_iterator(staging), {})) {
      const fs::path kept = place / old.filename();
      if (!fs::exists(kept)) fs::rename(old, kept);
    }
    fs::remove_all(staging, ignored);
  } catch (const fs::filesystem_error& error) {
    fail("{}: cannot be written: {}", path, error.code().message());
  }
}

}  // namespace burnish
