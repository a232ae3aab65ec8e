// The functions that a model defines for itself. They are spelled out where they are called, so
// that nothing else knows of them.
#pragma once

#include "base/fuzzing.h"
#include "formats/onnx/proto.h"

namespace burnish::onnx {

// Calls within calls multiply, so a small file could otherwise fill the memory.
constexpr int64_t kMaxInlinedNodes = work_limit(1'000'000);

// An operator that Burnish knows is taken as that, even if the model also defines it. Throws if a
// function calls itself, or beyond the limits on nesting and on nodes.
void inline_functions(ModelProto& model);

}  // namespace burnish::onnx
