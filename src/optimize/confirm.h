// The last race of a job: its result against the baseline, at each timed shape.
#pragma once

#include <memory>

#include "optimize/guard.h"

namespace burnish {

// Fills in the report's accuracy and overall times, and returns the build to hand over. That is the
// baseline's, with every step reverted, if the steps are wrong or slower together.
std::unique_ptr<Build> confirm(Guard& guard, const Recipe& baseline, const RaceRules& rules,
                               Progress& progress, Report& report);

// The last resort: steps that each passed, or went untimed, are wrong or slower together.
void revert_all(const std::string& why, Report& report);

}  // namespace burnish
