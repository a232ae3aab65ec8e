#include "base/scratch.h"

#include <cerrno>
#include <cstdlib>
#include <string>

#include "base/error.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

fs::path make_folder_in(const fs::path& parent) {
  std::string name = parent / "burnish-XXXXXX";
  if (mkdtemp(name.data())) return name;
  throw fs::filesystem_error("", parent, std::error_code(errno, std::generic_category()));
}

}  // namespace

Scratch::Scratch() {
  const char* parent = std::getenv("TMPDIR");
  if (!parent || *parent == '\0') parent = "/tmp";
  try {
    path_ = make_folder_in(fs::absolute(parent));
  } catch (const fs::filesystem_error& error) {
    fail("cannot make a folder in {}: {}; set TMPDIR", parent, error.code().message());
  }
}

Scratch::Scratch(const fs::path& parent) : path_(make_folder_in(parent)) {}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace burnish
