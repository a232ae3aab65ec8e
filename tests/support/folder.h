// Scratch files for tests.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/scratch.h"

namespace burnish::testing {

// A new, empty folder, which is removed with all that it holds.
class TemporaryFolder {
 public:
  std::string path(std::string_view name) const { return root_ / name; }
  // Makes the folders on the way too. Returns the path.
  std::string write(std::string_view name, std::string_view bytes) const;
  std::string read(std::string_view name) const;
  // Sorted, hidden ones included.
  std::vector<std::string> names() const;

 private:
  Scratch root_;
};

}  // namespace burnish::testing
