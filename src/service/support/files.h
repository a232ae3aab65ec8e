// Files and folders. Whatever the system refuses is thrown as a filesystem_error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/scratch.h"

namespace burnish::service {

namespace fs = std::filesystem;

// Of one model, data set or archive.
constexpr size_t kMaxFiles = 10'000;

// Gives the next piece of a stream, which lasts until the next call, and an empty one at the end.
using Pieces = std::function<std::string_view()>;

// Takes the flags and mode of open(2).
Descriptor open_file(const fs::path& path, int flags, int mode = 0666);
void write_all(const Descriptor& file, std::string_view bytes, const fs::path& path);
// Makes its folders too. Throws if the file exists.
void write_new_file(const fs::path& path, const Pieces& pieces);
std::string read_file(const fs::path& path, uint64_t offset = 0);

// Returns once a file, or a folder's list of names, is on the disk.
void sync_path(const fs::path& path);
void sync_tree(const fs::path& folder);
// Moves a finished folder into place, so that it is there whole or not at all after a power cut.
void publish(const fs::path& from, const fs::path& to);
// Never throws: what is left costs only space.
void discard(const fs::path& path);

// Whether `path` is `folder` or lies in it, by their names alone.
bool is_within(const fs::path& path, const fs::path& folder);
// A name from an upload or archive, as a path that cannot leave the folder that it is put in.
fs::path inner_path(std::string name);

}  // namespace burnish::service
