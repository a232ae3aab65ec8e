// Planning on a desktop for a small Arm64 device. Answers can be checked here, as the graph is the
// same anywhere, but nothing can be timed. So the choices come from a bank that was brought back
// from such a device, or else are the defaults.
#pragma once

#include "burnish/optimize.h"
#include "optimize/guard.h"
#include "precision/formats.h"

namespace burnish {

// False on the device itself, where a job for it is an ordinary one that spares memory.
bool plans_for_device(const Options& options);

// Drops the tuning and the thread count of an offline source, unless they are a device's.
void forget_desktop(Schedule& schedule);

// `own`, or for a device those that any Arm64 core has.
NumberFormats formats_for(const Options& options, NumberFormats own);

// Takes the bank's choices for the device and thread count that it has the most of. It refers to
// its arguments.
Rewrite read_device_bank(const Options& options, Progress& progress);

// Stands in for tuning and for confirm().
std::unique_ptr<Build> finish_for_device(Guard& guard, const Recipe& baseline,
                                         const Options& options, Progress& progress,
                                         Report& report);

}  // namespace burnish
