// The inside of a Model, for the layers that make and examine one.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "burnish/model.h"
#include "runtime/program.h"

namespace burnish {

class ModelAccess {
 public:
  // `sources` are the files that the model was imported from, which save() refuses to replace.
  // `warnings` follow those that the program itself gives cause for.
  static Model make(std::shared_ptr<const Program> program,
                    const std::vector<std::string>& sources = {}, Metadata metadata = {},
                    const std::vector<std::string>& warnings = {});
  static const std::shared_ptr<const Program>& program(const Model& model);
  // Throws if writing `path` would replace one of those files.
  static void expect_not_source(const Model& model, const std::string& path);
};

// The threads that a run may use: `requested`, or `tuned` if that is 0, or all if both are 0; never
// more than this process has cores. Throws if `requested` is negative.
int choose_threads(int requested, int tuned = 0);

}  // namespace burnish
