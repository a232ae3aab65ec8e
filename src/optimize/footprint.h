// The memory that a model will hold once it is saved, loaded and run.
#pragma once

#include "burnish/report.h"
#include "optimize/samples.h"
#include "runtime/program.h"

namespace burnish {

// Runs it once, on the job's `largest` sample.
PeakMemory measure_footprint(const std::shared_ptr<const Program>& program, const Tensors& largest);

}  // namespace burnish
