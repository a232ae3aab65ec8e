// The functions that a model defines for itself. They are spelled out where they are called, so
// that nothing else knows of them.
#pragma once

#include "formats/onnx/proto.h"

namespace burnish::onnx {

// Calls within calls multiply, so a small file could otherwise fill the memory.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
// Under the sanitizers, a million would pass for a hang.
constexpr int64_t kMaxInlinedNodes = 10'000;
#else
constexpr int64_t kMaxInlinedNodes = 1'000'000;
#endif

// An operator that Burnish knows is taken as that, even if the model also defines it. Throws if a
// function calls itself, or beyond the limits on nesting and on nodes.
void inline_functions(ModelProto& model);

}  // namespace burnish::onnx
