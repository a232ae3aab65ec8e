// Making sure, before the work, that a command's files can be written and destroy nothing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/arguments.h"

namespace burnish::cli {

class Destinations {
 public:
  // `role` says what the files are, such as "the source model".
  void protect(const std::vector<std::string>& paths, std::string_view role);
  // Throws if `path` cannot be written, or is protected or claimed already.
  void claim(const std::string& path, std::string_view role);

 private:
  struct Taken {
    std::string path;
    std::string role;
  };

  std::vector<Taken> taken_;
};

// With every file protected that a job reads.
Destinations protecting_inputs(const Arguments& arguments,
                               const std::vector<std::string>& model_files);

// Throws if `path` is named as a model of another format than the one to be written.
void check_suffix(const std::string& path, bool is_onnx);

void write_file(const std::string& path, std::string_view bytes);

}  // namespace burnish::cli
