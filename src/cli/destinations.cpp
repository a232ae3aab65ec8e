#include "cli/destinations.h"

#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "cli/terminal.h"

namespace burnish::cli {
namespace {

namespace fs = std::filesystem;

// Holds for files that do not exist yet, too.
bool same_place(const fs::path& a, const fs::path& b) {
  const auto folder = [](const fs::path& path) { return (path.parent_path() / ".").string(); };
  return same_file(a, b) || (a.filename() == b.filename() && same_file(folder(a), folder(b)));
}

}  // namespace

void Destinations::protect(const std::vector<std::string>& paths, std::string_view role) {
  for (const std::string& path : paths) taken_.push_back({path, std::string(role)});
}

void Destinations::claim(const std::string& path, std::string_view role) {
  for (const Taken& taken : taken_) {
    if (same_place(path, taken.path)) {
      fail("{}: {} would replace {}; choose another path", path, role, taken.role);
    }
  }
  // A name that is too long would only show when the finished file is given it.
  std::error_code error;
  if (!fs::exists(path, error) && error) fail("{}: cannot be written: {}", path, error.message());

  const DeferInterrupt defer;
  const AtomicFile trial(path);
  protect({path}, role);
}

void write_file(const std::string& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace burnish::cli
