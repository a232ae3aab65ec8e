// The way of a model: import, baseline, passes, lowering steps, precision, subgraph tuning,
// operator tuning, and a last race against the baseline. optimize() and convert() are defined here.
#pragma once

#include <span>

#include "burnish/optimize.h"
#include "optimize/progress.h"
#include "optimize/source.h"
#include "optimize/stages.h"
#include "optimize/workspace.h"
#include "passes/pass.h"
#include "precision/formats.h"

namespace burnish {

// What the command line and tests can choose beyond a job's options.
struct Route {
  Stages stages = Stages::kBoth;
  // Without one, an interrupted job keeps only the stages that it has finished, in the bank.
  Workspace* workspace = nullptr;
  std::span<const Pass> passes = all_passes();
  NumberFormats formats = NumberFormats::of(active_isa());
};

// All of optimize() that follows the import.
Optimized run_pipeline(OpenedSource source, const Options& given, const Route& route,
                       Progress& progress);
// The same for convert().
Model run_conversion(OpenedSource source, const Options& given, Progress& progress);

}  // namespace burnish
