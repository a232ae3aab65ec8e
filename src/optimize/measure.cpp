#include "optimize/measure.h"

#include "base/timer.h"

namespace burnish {
namespace {

// A turn of a tiny model repeats it for this long, or the clock and the caches would decide.
constexpr double kShortestTurn = 1e-3;
// Where their weights happen to lie in memory sets two builds a few percent apart, in every round.
constexpr double kClearlySlower = 0.95;

double take_turn(Session& session, std::span<const Tensors> samples) {
  const Timer timer;
  double runs = 0;
  do {
    for (const Tensors& sample : samples) session.run(sample);
    runs += static_cast<double>(samples.size());
  } while (timer.seconds() < kShortestTurn);
  return timer.seconds() / runs;
}

}  // namespace

Build::Build(const Recipe& recipe, int threads, Progress& progress)
    : program(std::make_shared<const Program>(recipe.graph, recipe.schedule, threads, active_isa(),
                                              [&] { progress.advance(); })),
      session(program) {}

Timing compare_speed(Build& before, Build& after, std::span<const Tensors> samples,
                     const RaceRules& rules, Progress& progress) {
  const auto contestant = [&](Build& build) -> Contestant {
    return [&progress, &build, samples] {
      progress.advance();
      return take_turn(build.session, samples);
    };
  };
  const Contestant contestants[] = {contestant(before), contestant(after)};
  const std::vector<Standing> standings = race(contestants, rules);
  return {.before_ms = standings[0].seconds * 1e3,
          .after_ms = standings[1].seconds * 1e3,
          .significant = standings[1].significant};
}

bool is_clearly_slower(const Timing& timing) {
  return timing.significant && timing.speedup() < kClearlySlower;
}

}  // namespace burnish
