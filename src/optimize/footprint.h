// The memory that a model will hold once it is saved, loaded and run.
#pragma once

#include "burnish/report.h"
#include "optimize/samples.h"
#include "runtime/program.h"

namespace burnish {

// Runs it once, on the job's `largest` sample. `for_device`, the weights are counted as the plain
// kernels pack them: like Arm's and unlike some of x86's, those keep all bytes as bytes.
PeakMemory measure_footprint(const std::shared_ptr<const Program>& program, const Tensors& largest,
                             bool for_device);

}  // namespace burnish
