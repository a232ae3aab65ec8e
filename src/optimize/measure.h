// Timing one version of a model against another.
#pragma once

#include <span>

#include "burnish/report.h"
#include "optimize/build.h"
#include "optimize/progress.h"
#include "optimize/samples.h"
#include "tune/race.h"

namespace burnish {

constexpr RaceRules kShortRace = {.seconds = 0.4};
// Tuning often gains only a few percent, which takes more rounds to show.
constexpr RaceRules kLongRace = {.min_rounds = 7, .max_rounds = 61, .seconds = 2};

// The mean time of a run over `samples`, from one interleaved race.
Timing compare_speed(Build& before, Build& after, std::span<const Tensors> samples,
                     const RaceRules& rules, Progress& progress);
// The same, against what times itself.
Timing compare_speed(const Contestant& before, Build& after, std::span<const Tensors> samples,
                     const RaceRules& rules, Progress& progress);

inline bool is_faster(const Timing& timing) { return timing.significant && timing.speedup() > 1; }
// Slower by more than two builds of the same model can differ.
bool is_clearly_slower(const Timing& timing);

}  // namespace burnish
