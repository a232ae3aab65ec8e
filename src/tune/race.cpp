#include "tune/race.h"

#include <algorithm>
#include <cmath>

#include "base/timer.h"

namespace burnish {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Standing judge(std::vector<double> ratios) {
  // Copies of one kernel differ by this much, through where their memory happens to lie.
  constexpr double kFloor = 0.01;
  // Turns a median absolute deviation into the standard error of a median.
  constexpr double kToError = 1.4826 * 1.2533;

  for (double& ratio : ratios) ratio = std::log(ratio);
  const double centre = median(ratios);
  std::vector<double> deviations = ratios;
  for (double& deviation : deviations) deviation = std::abs(deviation - centre);
  const double count = ratios.size();
  const double error = kToError * median(deviations) / std::sqrt(count);
  // A few samples understate their own spread, so they must lie further out, and agree in sign.
  const double agreeing =
      std::ranges::count_if(ratios, [&](double ratio) { return ratio * centre > 0; });
  const bool significant = count >= 3 && agreeing >= (count + 1.5 * std::sqrt(count)) / 2 &&
                           std::abs(centre) > std::max(kFloor, (2 + 4 / count) * error);
  return {.speedup = std::exp(centre), .significant = significant};
}

std::vector<Standing> race(std::span<const Contestant> contestants, const RaceRules& rules) {
  // Below the clock's resolution, a ratio would be zero over zero.
  constexpr double kShortest = 1e-9;
  const Timer timer;
  for (const Contestant& contestant : contestants) contestant();

  const size_t count = contestants.size();
  std::vector<std::vector<double>> times(count);
  for (int round = 0; round < std::max(1, rules.max_rounds); ++round) {
    if (round >= std::max(1, rules.min_rounds) && timer.seconds() > rules.seconds) break;
    // Going first or last must not always fall to the same one.
    for (size_t turn = 0; turn < count; ++turn) {
      const size_t index = (turn + round) % count;
      times[index].push_back(std::max(kShortest, contestants[index]()));
    }
  }

  std::vector<Standing> standings;
  for (std::vector<double> ratios : times) {
    for (size_t round = 0; round < ratios.size(); ++round)
      ratios[round] = times[0][round] / ratios[round];
    Standing& standing = standings.emplace_back(judge(ratios));
    standing.seconds = median(times[0]) / standing.speedup;
  }
  return standings;
}

}  // namespace burnish
