// Zip archives.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "service/support/files.h"

namespace burnish::service {

// What an upload may still unpack to.
struct Allowance {
  uint64_t bytes;
  size_t files = kMaxFiles;

  // Throws past either limit.
  void spend(uint64_t more_bytes, size_t more_files);
};

// Refuses links, and names that leave `folder`.
void unpack(const fs::path& archive, const fs::path& folder, Allowance& allowance);

// From names to the files that they stand for. Nothing is compressed, since weights hardly shrink.
using Contents = std::map<std::string, fs::path>;
// Adds all under `folder` as `name`/..., wherever its links lead.
void add_folder(Contents& contents, const fs::path& name, const fs::path& folder);
void pack(const Contents& contents, const fs::path& archive);

// Every file of an archive in memory, by name.
std::map<std::string, std::string> unpack(std::string_view archive);

}  // namespace burnish::service
