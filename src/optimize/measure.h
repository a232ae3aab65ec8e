// Timing one version of a model against another.
#pragma once

#include <memory>
#include <span>

#include "burnish/report.h"
#include "optimize/progress.h"
#include "optimize/samples.h"
#include "optimize/source.h"
#include "runtime/session.h"
#include "tune/race.h"

namespace burnish {

// A recipe made ready to run. It holds all the packed weights, so few should be alive at once.
struct Build {
  Build(const Recipe& recipe, int threads)
      : program(std::make_shared<const Program>(recipe.graph, recipe.schedule, threads)),
        session(program) {}

  std::shared_ptr<const Program> program;
  Session session;
};

// The mean time of a run over `samples`, from one interleaved race.
Timing compare_speed(Build& before, Build& after, std::span<const Tensors> samples,
                     const RaceRules& rules, Progress& progress);

inline bool is_faster(const Timing& timing) { return timing.significant && timing.speedup() > 1; }
// Slower by more than two builds of the same model can differ.
bool is_clearly_slower(const Timing& timing);

}  // namespace burnish
