#include "support/folder.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>

namespace burnish::testing {

namespace fs = std::filesystem;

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
  for (const auto& entry : fs::directory_iterator(root_.path())) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace burnish::testing
