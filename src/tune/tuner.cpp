#include "tune/tuner.h"

#include <utility>

#include "tune/decision_tuning.h"
#include "tune/kernel_tuning.h"

namespace burnish {

TuningResult tune_subgraphs(const std::shared_ptr<const Program>& program, const TuningJob& job) {
  // Decisions come first, as they say which operators there are. What they leave is passed on.
  constexpr double kDecisionShare = 0.75;
  Stint stint(*program, job);
  if (!job.samples.empty()) {
    tune_algorithms(stint, tune_decisions(stint, program, kDecisionShare * job.seconds));
  }
  return std::move(stint).finish();
}

TuningResult tune_operators(const std::shared_ptr<const Program>& program, const TuningJob& job) {
  Stint stint(*program, job);
  tune_knobs(stint, program);
  return std::move(stint).finish();
}

BankSummary conclude(const TuningJob& job, const TuningResult& result, bool held) {
  std::vector<BankEntry> entries;
  entries.reserve(result.lessons.size());
  for (const Lesson& lesson : result.lessons) {
    // With nothing improved there was nothing to try, and so nothing to reject.
    entries.push_back(held || result.improved.empty() ? lesson.if_held : lesson.if_rejected);
  }
  // Or a job that resumes this one would take up the rejected result again.
  if (job.checkpoints && !held) job.checkpoints->overwrite(entries);

  if (!job.bank) return {};
  const std::optional<BankChanges> changes = job.bank->save(entries);
  if (!changes) return {.hits = result.hits, .saved = false};
  return {.added = changes->added, .hits = result.hits, .updated = changes->updated};
}

}  // namespace burnish
