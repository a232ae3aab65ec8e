// Timing each kernel of a model as it runs.
#pragma once

#include <vector>

#include "burnish/profile.h"
#include "optimize/progress.h"
#include "optimize/samples.h"
#include "profile/source_code.h"
#include "runtime/session.h"

namespace burnish {

// What a kernel of the profile is in the program.
struct KernelSite {
  const Site* site = nullptr;
  Workload workload;  // Of its first call.
};

// Fills in the profile's kernels, timeline, memory and times. Gives the site of each kernel.
std::vector<KernelSite> measure_kernels(const std::shared_ptr<const Program>& program,
                                        const Tensors& sample, SourceCode& code, Progress& progress,
                                        Profile& profile);

}  // namespace burnish
