// How a search for lower precision is judged, on any device.
#pragma once

#include <functional>

#include "optimize/guard.h"
#include "precision/job.h"

namespace burnish {

// For variants of the graph of `lossless`, to which it refers. It accepts `usable_share` of the
// error budget, which leaves the rest to later steps that round their sums otherwise.
Examiner make_examiner(Guard& guard, const Recipe& lossless, const Options& options,
                       double usable_share);

// Runs `search`, which fills in `step`, and reverts the step if it throws. Where a metric is the
// only judge, the error budget is lifted meanwhile, and then set by the error that it accepted.
void run_search(Guard& guard, const Options& options, const Progress& progress, StepReport& step,
                const std::function<void()>& search);

}  // namespace burnish
