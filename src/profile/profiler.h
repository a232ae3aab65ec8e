// The way of a profile: build the model, choose a sample, time the kernels, and advise. profile()
// is defined here.
#pragma once

#include "burnish/profile.h"
#include "optimize/source.h"

namespace burnish {

// All of profile() that follows the import.
Profile run_profile(OpenedSource source, const Options& options);

}  // namespace burnish
