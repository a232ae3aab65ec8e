// All that a service keeps. docs/service.md describes the folder.
#pragma once

#include <string>
#include <vector>

#include "service/store/places.h"
#include "service/support/database.h"

namespace burnish::service {

class Home {
 public:
  // Makes it if it is new. Throws if another server has it.
  Home(const fs::path& folder, const std::vector<std::string>& roots);

  fs::path uploads() const { return folder_ / "uploads"; }
  fs::path tasks() const { return folder_ / "tasks"; }
  fs::path bank() const { return folder_ / "bank"; }
  fs::path output() const { return folder_ / "output"; }
  // Emptied at each start.
  fs::path temporary() const { return folder_ / "tmp"; }

  const std::vector<fs::path>& roots() const { return roots_; }
  const Places& places() const { return places_; }
  Database& database() { return database_; }

  // Made on first use, and kept, so that a restart signs nobody out.
  std::string token() const;
  // Removes the folders in `parent` that no row of `table` has as its id, which a crash leaves.
  void sweep(const fs::path& parent, std::string_view table);

 private:
  fs::path folder_;
  std::vector<fs::path> roots_;
  Descriptor lock_;
  Places places_;
  Database database_;
};

}  // namespace burnish::service
