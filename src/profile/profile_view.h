// A profile in words and tables, which the terminal and the page each lay out in their own way.
// Names in it are still raw: each layout escapes them.
#pragma once

#include <string>
#include <vector>

#include "burnish/profile.h"
#include "optimize/table.h"

namespace burnish {

// Such as "resnet50.onnx takes 21.97 ms in 56 kernels".
std::string headline(const Profile& profile);
std::string byline(const Profile& profile);

// Such as "repeated_transpose, 0.42 ms".
std::string title_of(const Advice& advice);
// The file and line, or else the first few nodes.
std::string place_of(const Advice& advice);

// Each has the dearest first, and one row for all those after the first `most`.
Table kernel_table(const Profile& profile, size_t most, bool with_origins);
Table type_table(const Profile& profile, size_t most);
Table module_table(const Profile& profile, size_t most);
Table line_table(const Profile& profile, size_t most);
// The limits, the memory, and the kernels on one thread or on the reference.
Table fact_table(const Profile& profile);

// A stretch of the timeline that one module fills.
struct ModuleSpan {
  std::string name;
  double start_ms = 0;
  double end_ms = 0;
};

// For the modules whose paths have `depth` parts.
std::vector<ModuleSpan> module_spans(const Profile& profile, int depth);

}  // namespace burnish
