// Adding kernels' times up by operator type, module and source line.
#pragma once

#include "burnish/profile.h"
#include "profile/source_code.h"

namespace burnish {

// A kernel counts for its first origin, or in equal parts for all its origins of that operator, as
// when it fuses three convolutions.
void add_totals(Profile& profile);

// The code around each line that has time or advice.
void add_excerpts(Profile& profile, SourceCode& code);

}  // namespace burnish
