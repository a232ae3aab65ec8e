// Saving a result in several parts: a folder, with burnish.json in it.
#pragma once

#include <functional>
#include <string>

namespace burnish {

// Throws unless `path` is free, an empty folder, or a folder that Burnish saved.
void check_result_folder(const std::string& path);
// Makes the folder appear whole or not at all. `fill` is given another folder to write into. Of an
// earlier result at `path`, what `fill` does not write again is kept.
void write_result_folder(const std::string& path,
                         const std::function<void(const std::string&)>& fill);

}  // namespace burnish
