// The parts of a report that describe a job rather than its steps.
#pragma once

#include <string>
#include <vector>

#include "burnish/optimize.h"
#include "optimize/samples.h"
#include "runtime/session.h"

namespace burnish {

Hardware describe_hardware(int threads);

// Fills in the software, the hardware, the options and the size of the result.
void describe_job(Report& report, const Options& options, const Program& result);

// A warning for each operator that takes real time for want of a fast kernel.
std::vector<std::string> find_slow_references(Session& session, const Tensors& sample);

}  // namespace burnish
