#include "support/folder.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "base/error.h"

namespace burnish::testing {

namespace fs = std::filesystem;

TemporaryFolder::TemporaryFolder() : root_(fs::temp_directory_path() / "burnish-test-XXXXXX") {
  BURNISH_CHECK(mkdtemp(root_.data()) != nullptr);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

std::string TemporaryFolder::write(std::string_view name, std::string_view bytes) const {
  fs::create_directories(fs::path(path(name)).parent_path());
  // Some file systems wait for the disk when a file is written over.
  fs::remove(path(name));
  std::ofstream(path(name), std::ios::binary) << bytes;
  return path(name);
}

std::string TemporaryFolder::read(std::string_view name) const {
  std::ifstream file(path(name), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()};
}

std::vector<std::string> TemporaryFolder::names() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(root_)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

}  // namespace burnish::testing
