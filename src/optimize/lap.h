// What a step gains on a model that is too slow to race. Each side runs once, with a clock on every
// kernel. The kernels that both sides have are set aside, so that their noise cannot drown a change
// to a thousandth of the model.
#pragma once

#include <map>
#include <span>
#include <string>

#include "burnish/report.h"
#include "optimize/build.h"
#include "optimize/samples.h"

namespace burnish {

struct KernelTime {
  int calls = 0;
  double ms = 0;  // Of all the calls, as a mean over the samples.
};

// One run of each sample, by the kind of work: operator, attributes, tactic, types and shapes.
using Lap = std::map<std::string, KernelTime>;

Lap run_lap(Build& build, std::span<const Tensors> samples, Progress& progress);

// Fills in the step's `changed_kernels`, and its `timing` as if nothing else had moved.
void compare_laps(const Lap& before, const Lap& after, StepReport& step);

}  // namespace burnish
