// Checking, before the work starts, that the machine has what a model needs. A job that cannot
// finish is refused, and one that may not is warned.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "formats/shapes/stated.h"
#include "optimize/machine.h"
#include "optimize/progress.h"

namespace burnish {

// The least that a job needs if it holds `builds` runnable forms of `graph` at once, and runs them
// at `points`.
int64_t memory_needed(const Graph& graph, int builds, std::span<const TuningPoint> points);

void check_memory(int64_t needed, const std::optional<Room>& room, Progress& progress);
// For a file of at least `bytes` at `path`.
void check_disk(const std::string& path, int64_t bytes);
void check_cores(int threads, Progress& progress);

}  // namespace burnish
