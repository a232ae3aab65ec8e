#include "service/support/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/file.h"
#include "optimize/words.h"

namespace burnish::service {
namespace {

[[noreturn]] void throw_errno(const fs::path& path) {
  throw fs::filesystem_error("", path, std::error_code(errno, std::generic_category()));
}

}  // namespace

Descriptor open_file(const fs::path& path, int flags, int mode) {
  Descriptor file(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) throw_errno(path);
  return file;
}

void write_all(const Descriptor& file, std::string_view bytes, const fs::path& path) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw_errno(path);
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

void write_new_file(const fs::path& path, const Pieces& pieces) {
  fs::create_directories(path.parent_path());
  const Descriptor file = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
  for (std::string_view piece = pieces(); !piece.empty(); piece = pieces()) {
    write_all(file, piece, path);
  }
}

std::string read_file(const fs::path& path, uint64_t offset) {
  const auto file = MappedFile::open(path);
  return std::string(file->bytes().substr(std::min<uint64_t>(offset, file->bytes().size())));
}

void sync_path(const fs::path& path) {
  // Some file systems cannot sync a folder.
  if (fsync(open_file(path, O_RDONLY).get()) != 0 && errno != EINVAL) throw_errno(path);
}

void sync_tree(const fs::path& folder) {
  for (const fs::path& path : fs::recursive_directory_iterator(folder)) sync_path(path);
  sync_path(folder);
}

void publish(const fs::path& from, const fs::path& to) {
  sync_tree(from);
  fs::rename(from, to);
  sync_path(to.parent_path());
}

void discard(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

fs::path inner_path(std::string name) {
  constexpr int kMaxFolders = 32;
  if (visible(name) != name) fail("the file name '{}' is not one line of UTF-8", visible(name));
  // As Windows writes them.
  std::ranges::replace(name, '\\', '/');
  const fs::path given = name;
  fs::path path = given.lexically_normal();
  if (given.is_absolute() || std::count(given.begin(), given.end(), "..") > 0) {
    fail("the file name '{}' leads out of its folder", name);
  }
  if (!path.has_filename() || path == ".") fail("'{}' is not the name of a file", name);
  if (std::distance(path.begin(), path.end()) > kMaxFolders) {
    fail("the file '{}' lies more than {} folders deep", name, kMaxFolders);
  }
  return path;
}

}  // namespace burnish::service
