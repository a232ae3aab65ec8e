#include "optimize/examiner.h"

#include <algorithm>
#include <limits>

#include "base/format.h"
#include "optimize/logits.h"
#include "optimize/options.h"

namespace burnish {
namespace {

// Where a metric has accepted a larger error, later steps may add this much to it.
constexpr double kErrorLeeway = 1.25;

}  // namespace

Examiner make_examiner(Guard& guard, const Recipe& lossless, const Options& options,
                       double usable_share) {
  // A budget of the user's own means just what it says.
  const bool is_strict = !options.max_error && !options.metric;
  const std::vector<size_t> logits =
      is_strict ? find_logits(lossless.graph) : std::vector<size_t>();
  const auto error_of = [&guard, logits](const Guard::Checked& checked) {
    return std::max(worst_of(checked.accuracy.outputs).error,
                    centred_error(logits, checked.results, guard.test_set().answers));
  };
  const double unit = std::max(level_budget(options), std::numeric_limits<double>::min());
  const auto error = [&guard, &lossless, error_of, unit](const Graph& variant) {
    return error_of(guard.check({variant, lossless.schedule}, /*with_metric=*/false)) / unit;
  };
  const auto accepts = [&guard, &lossless, error_of, usable_share](const Graph& variant) {
    const Guard::Checked checked = guard.check({variant, lossless.schedule});
    return error_of(checked) <= usable_share * checked.accuracy.budget &&
           describe_breach(checked.accuracy).empty();
  };
  return {error, accepts, guard.test_set().samples.size(), !logits.empty()};
}

void run_search(Guard& guard, const Options& options, const Progress& progress, StepReport& step,
                const std::function<void()>& search) {
  const double allowed = guard.accuracy().budget;
  const bool metric_alone = options.metric && !options.max_error;
  if (metric_alone) guard.allow(std::numeric_limits<double>::infinity());
  try {
    search();
  } catch (const std::exception& error) {
    if (progress.stopped()) throw;
    step.status = StepStatus::kReverted;
    step.why = cat("failed: {}", error.what());
  }
  if (metric_alone) {
    guard.allow(std::max(allowed, kErrorLeeway * worst_of(guard.accuracy().outputs).error));
  }
}

}  // namespace burnish
