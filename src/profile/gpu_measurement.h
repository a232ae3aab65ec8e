// Timing a model that a GPU runs, node by node as ONNX Runtime has fused them.
#pragma once

#include "profile/measurement.h"

namespace burnish {

// Fills in the profile's hardware, kernels, timeline, times and warnings.
void measure_on_gpu(const std::shared_ptr<const Program>& program, const Tensors& sample,
                    SourceCode& code, Progress& progress, Profile& profile);

}  // namespace burnish
