// Tuning the kernels of a lowered graph: which workloads are worth a race, what the bank already
// knows of them, and what follows from the races.
#pragma once

#include <memory>

#include "tune/stint.h"

namespace burnish {

// Both go on until the stint's time is up, and add to its result.

// Chooses each operator's tactic, and its variant, at the largest sample.
void tune_algorithms(Stint& stint, const std::shared_ptr<const Program>& program);
// For the algorithms that `program` has, chooses packings at the largest sample and params at each.
void tune_knobs(Stint& stint, const std::shared_ptr<const Program>& program);

}  // namespace burnish
