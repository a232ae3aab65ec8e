#include "optimize/rewriting.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "optimize/options.h"

namespace burnish {

Rewriting::Rewriting(std::span<const Pass> passes, std::span<const Rewrite> later,
                     const Schedule& source, const Options& options)
    : all_(pass_rewrites(passes)), source_(source), options_(options) {
  const auto is_on = [&](const Rewrite& step) { return why_off(step).empty(); };
  passes_ = std::ranges::count_if(all_, is_on);
  all_.insert(all_.end(), later.begin(), later.end());
  std::ranges::copy_if(all_, std::back_inserter(enabled_), is_on);
}

Recipe Rewriting::unchecked(Recipe recipe) const {
  apply_unchecked(enabled_, recipe);
  return recipe;
}

std::vector<StepReport> Rewriting::one_by_one(Guard& guard, const Budget& budget, bool laps,
                                              Progress& progress) const {
  std::vector<StepReport> steps;
  for (size_t i = 0; i < enabled_.size(); ++i) {
    progress.begin_share(enabled_[i].name, kRewritten, enabled_.size() - i);
    Trial trial = {.later = std::span(enabled_).subspan(i + 1), .laps = laps};
    const double left = budget.left(i < passes_ ? kPassShare : kLoweringShare);
    if (guard.seconds_to_race(kShortRace) < left) trial.rules = kShortRace;
    steps.push_back(guard.attempt(enabled_[i], trial));
  }
  return with_disabled(std::move(steps));
}

std::vector<StepReport> Rewriting::together(Guard& guard, bool laps, Progress& progress) const {
  std::optional<std::vector<StepReport>> steps = guard.attempt_together(enabled_, laps);
  return steps ? with_disabled(std::move(*steps))
               : one_by_one(guard, Budget(0, nullptr), laps, progress);
}

std::string Rewriting::why_off(const Rewrite& step) const {
  if (spares_memory(options_, step.name)) return "takes memory that a small device may lack";
  if (is_disabled(options_, step.name)) return "disabled by the user";
  return source_.disabled.contains(step.name) ? "disabled in the offline source" : "";
}

std::vector<StepReport> Rewriting::with_disabled(std::vector<StepReport> steps) const {
  for (ptrdiff_t i = 0; i < std::ssize(all_); ++i) {
    const std::string why = why_off(all_[i]);
    if (why.empty()) continue;
    steps.insert(steps.begin() + i, {std::string(all_[i].name), std::string(all_[i].summary),
                                     StepStatus::kSkipped, why});
  }
  return steps;
}

}  // namespace burnish
