// Checking a job's options, and filling in their defaults.
#pragma once

#include <string_view>

#include "burnish/optimize.h"
#include "ir/graph.h"

namespace burnish {

// Throws on a value that makes no sense.
void check_options(const Options& options);

// Whether a layout's name, in any case, asks to keep the source's. Throws on an unknown one.
bool is_plain_layout(std::string_view name);

// Whether the step is off because the device has little memory: Winograd's weights are up to four
// times as large.
bool spares_memory(const Options& options, std::string_view step);
// For that reason, or by the user.
bool is_disabled(const Options& options, std::string_view step);

// The user's max_error, or else the one that suits the precision that `graph` computes in.
double error_budget(const Options& options, const Graph& graph);
// The user's max_error, or else the level's. It applies only once precision is lowered, so that a
// faulty pass cannot hide in it.
double level_budget(const Options& options);

}  // namespace burnish
