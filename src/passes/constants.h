// What can be known about a value's elements before the model runs.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "passes/rewriter.h"

namespace burnish {

// A constant of this many elements costs too little to mind making or copying it.
constexpr int64_t kSmallConstant = 1024;

// The number of elements, if it is known and could fit in memory.
std::optional<int64_t> static_size(const Type& type);

// Replaces `root`, whose inputs are constants, by its results. A node that fails to evaluate is
// left in place, to be reported if the model ever runs.
bool replace_by_results(Rewriter& graph, const Node& root);

// The only element of a constant, or of a short computation on constants and known sizes.
std::optional<double> scalar_value(const Rewriter& graph, ValueId id);

// The number that all elements of a value equal, whatever its shape turns out to be.
std::optional<double> uniform_value(const Rewriter& graph, ValueId id);

}  // namespace burnish
