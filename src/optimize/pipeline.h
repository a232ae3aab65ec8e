// The way of a model: import, baseline, passes, lowering steps, operator tuning, and a last race
// against the baseline. optimize() and convert() are defined here.
#pragma once

#include <span>

#include "burnish/optimize.h"
#include "optimize/progress.h"
#include "optimize/source.h"
#include "passes/pass.h"

namespace burnish {

// All of optimize() that follows the import, with `passes` in place of the usual ones.
Optimized run_pipeline(OpenedSource source, std::span<const Pass> passes, const Options& options,
                       Progress& progress);

}  // namespace burnish
