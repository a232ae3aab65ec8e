// Where the service may read and write on a user's word: under the operator's roots, and in those
// parts of its home that are not its own. Links are followed before anything is judged.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "service/support/files.h"

namespace burnish::service {

struct Listing {
  // The size of each file, by its path within the folder.
  std::map<fs::path, int64_t> files;
  // Where it really is, and where each folder in it really is.
  std::vector<fs::path> folders;

  int64_t bytes() const;
};

class Places {
 public:
  // `reserved` lists what nobody may name. All are real paths, without links.
  Places(std::vector<fs::path> roots, std::vector<fs::path> reserved)
      : roots_(std::move(roots)), reserved_(std::move(reserved)) {}

  // The real path, which need not exist. Refuses one that is not allowed.
  fs::path resolve(const fs::path& path) const;
  // The same for what exists. A relative path is looked for under each root.
  fs::path find(const fs::path& path) const;

  // Of a folder that resolve() gave, or one of uploaded files. Refuses a link to what is not
  // allowed.
  Listing list(const fs::path& folder) const;
  // The same check alone, for a folder or a file.
  void check(const fs::path& path) const;

 private:
  bool allows(const fs::path& real) const;
  void add_files(const fs::path& folder, const fs::path& name, std::vector<fs::path>& trail,
                 Listing& listing) const;

  std::vector<fs::path> roots_;
  std::vector<fs::path> reserved_;
};

}  // namespace burnish::service
