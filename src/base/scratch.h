// A new folder, private to this user, which goes with all that is in it.
#pragma once

#include <filesystem>

namespace burnish {

class Scratch {
 public:
  // In TMPDIR, or else in /tmp. Throws an Error that says to set the variable.
  Scratch();
  // Throws a filesystem_error.
  explicit Scratch(const std::filesystem::path& parent);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace burnish
