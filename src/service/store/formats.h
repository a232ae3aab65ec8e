// Which of a folder's files are models, and of what format. Nothing here opens a model: that is
// left to a process that may crash.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "service/store/places.h"

namespace burnish::service {

// The importers' formats, and those that are exported first or need no importing.
std::vector<std::string> model_formats();

struct FoundFile {
  // Within the folder, which is "." itself.
  std::string path;
  std::string format;
  int64_t bytes = 0;
};

// Both throw if they find none.
std::vector<FoundFile> find_models(const fs::path& folder, const Listing& listing);
std::vector<FoundFile> find_samples(const fs::path& folder, const Listing& listing);

// Whether opening such a model can run code that it brings.
bool runs_code(std::string_view format);
// For a model that keeps its weights in another file: the one of its name, or else the only one.
// Empty if there is no telling.
std::string find_weights(const FoundFile& model, const Listing& listing);

}  // namespace burnish::service
