#include "optimize/measure.h"

#include <algorithm>

#include "base/timer.h"

namespace burnish {
namespace {

// A turn of a tiny model repeats it for this long, or the clock and the caches would decide.
constexpr double kShortestTurn = 1e-3;
// Where their weights happen to lie in memory sets two builds a few percent apart, in every round.
constexpr double kClearlySlower = 0.95;
// The fewest that can show a difference. A heavy model's turn takes seconds.
constexpr int kHeavyRounds = 3;

double take_turn(Session& session, std::span<const Tensors> samples) {
  const Timer timer;
  double runs = 0;
  do {
    for (const Tensors& sample : samples) session.run(sample);
    runs += static_cast<double>(samples.size());
  } while (timer.seconds() < kShortestTurn);
  return timer.seconds() / runs;
}

Contestant contestant(Build& build, Build* rival, std::span<const Tensors> samples,
                      Progress& progress) {
  return [&progress, &build, rival, samples] {
    progress.advance();
    if (rival) rival->rest();
    if (build.is_resting()) take_turn(build.session(), samples);  // To warm up.
    return take_turn(build.session(), samples);
  };
}

Timing run_race(const Contestant (&contestants)[2], RaceRules rules, bool is_heavy) {
  if (is_heavy) rules.min_rounds = std::min(rules.min_rounds, kHeavyRounds);
  const std::vector<Standing> standings = race(contestants, rules);
  return {.before_ms = standings[0].seconds * 1e3,
          .after_ms = standings[1].seconds * 1e3,
          .significant = standings[1].significant};
}

}  // namespace

Timing compare_speed(Build& before, Build& after, std::span<const Tensors> samples,
                     const RaceRules& rules, Progress& progress) {
  return run_race({contestant(before, &after, samples, progress),
                   contestant(after, &before, samples, progress)},
                  rules, after.is_heavy());
}

Timing compare_speed(const Contestant& before, Build& after, std::span<const Tensors> samples,
                     const RaceRules& rules, Progress& progress) {
  return run_race({before, contestant(after, nullptr, samples, progress)}, rules, after.is_heavy());
}

bool is_clearly_slower(const Timing& timing) {
  return timing.significant && timing.speedup() < kClearlySlower;
}

}  // namespace burnish
