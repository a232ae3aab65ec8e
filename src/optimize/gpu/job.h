// The way of a model to a GPU: baseline, passes, float16, the provider and its options, int8, a
// CUDA graph, and a last race. The guard builds and runs every version on the card.
#pragma once

#include "gpu/gpu.h"
#include "optimize/pipeline.h"

namespace burnish::gpu {

// Both take over once the source has been taken in, and the options suit it.
Optimized optimize_for_gpu(OpenedSource source, const Options& options, const Route& route,
                           Progress& progress);
Model convert_for_gpu(OpenedSource source, const Options& options, Progress& progress);

// Drops a GPU's schedule, with a warning, from the source of a job for another device.
void leave_gpu(OpenedSource& source, const Options& options, Progress& progress);

// Adds the card and the settings of a program that has a back end.
void describe_gpu(const Program& program, Hardware& hardware);

}  // namespace burnish::gpu
