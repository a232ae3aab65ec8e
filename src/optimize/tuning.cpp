#include "optimize/tuning.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/format.h"
#include "base/timer.h"
#include "lower/binding.h"
#include "lower/lower.h"
#include "optimize/words.h"
#include "tune/search.h"

namespace burnish {
namespace {

struct StageFacts {
  std::string_view name;
  std::string_view summary;
  TuningResult (*tune)(const std::shared_ptr<const Program>&, const TuningJob&);
};

// In the order of Stage.
constexpr StageFacts kStages[] = {
    {"tune_subgraphs", "races fusions, layouts and algorithms on this machine", tune_subgraphs},
    {"tune_operators", "races tiles, blocks and thread splits on this machine", tune_operators}};

// In the order of Provenance.
constexpr std::string_view kBankModes[] = {"add", "update", "hit"};

const StageFacts& facts(Stage stage) { return kStages[static_cast<size_t>(stage)]; }

bool is_from_bank(const TunedOperator& tuned) { return tuned.provenance == Provenance::kHit; }

bool was_kept(const StepReport& step, const TuningResult& result) {
  if (step.status == StepStatus::kReverted) return false;
  return step.status == StepStatus::kEffective ||
         std::ranges::all_of(result.improved, is_from_bank);
}

std::string describe_search(const TuningResult& result) {
  std::vector<std::string> parts;
  if (result.workloads > 0) {
    parts.push_back(cat("{} timed on {}", count_of(result.candidates, "candidate"),
                        count_of(result.workloads, "workload")));
  }
  if (result.hits > 0) parts.push_back(count_of(result.hits, "workload") + " from the bank");
  return parts.empty() ? "" : cat(" ({})", join(parts, "; "));
}

void list_operators(const TuningResult& result, StepReport& step) {
  if (!was_kept(step, result)) return;
  for (const TunedOperator& tuned : result.improved) {
    step.operators.push_back({tuned.name, tuned.op, tuned.shapes, tuned.choice, tuned.count,
                              tuned.seconds_before * 1e3, tuned.seconds_after * 1e3,
                              std::string(kBankModes[static_cast<size_t>(tuned.provenance)])});
  }
}

void warn_of(const Bank& bank, Progress& progress) {
  for (const std::string& warning : bank.warnings()) progress.warn(warning);
}

}  // namespace

bool is_familiar(const Recipe& recipe, int threads, Bank& bank) {
  const Recalled recalled = recall_schedule(recipe.graph, recipe.schedule, threads, bank);
  if (recalled.operator_hits == 0) return false;
  Decider decider(recalled.schedule);
  const Graph lowered = lower(recipe.graph, decider);
  std::set<std::string> heavy;
  for (const Node& node : lowered.nodes) {
    const Site site = {lowered, node, active_isa()};
    const std::vector<const Tactic*> tactics = eligible_tactics(site, recalled.schedule);
    if (!tactics.empty() && tactics.front()->packings) heavy.insert(kernel_key(site));
  }
  // Tuning leaves the lightest of them alone, so the bank never has them all.
  return 4 * recalled.operator_hits >= 3 * std::ssize(heavy);
}

bool awaits_subgraph_tuning(const Program& program) {
  // It records its decisions, but a graph may have none. Then only the want of tuned shapes tells
  // its schedule from one of operator tuning alone.
  const Schedule& schedule = program.schedule();
  const auto has_shapes = [](const auto& entry) { return !entry.second.shapes.empty(); };
  if (!schedule.machine.empty() &&
      (!schedule.decisions.empty() || std::ranges::none_of(schedule.kernels, has_shapes))) {
    return false;
  }
  for (int node = 0; node < program.node_count(); ++node) {
    const Site& site = program.site(node);
    if (all_algorithms(site, eligible_tactics(site, schedule)).size() > 1) return true;
  }
  return !program.decisions().empty();
}

int recall(Recipe& recipe, int threads, Bank& bank, Progress& progress) {
  Recalled recalled = recall_schedule(recipe.graph, recipe.schedule, threads, bank);
  warn_of(bank, progress);
  const int hits = recalled.subgraph_hits + recalled.operator_hits;
  const std::string where = "this model at " + count_of(threads, "thread");
  if (hits == 0) {
    progress.tell("the bank has nothing for " + where);
    return 0;
  }
  recipe.schedule = std::move(recalled.schedule);
  progress.tell(cat("the bank has results for {} and {} of {}",
                    count_of(recalled.subgraph_hits, "subgraph"),
                    count_of(recalled.operator_hits, "operator"), where));
  return hits;
}

Tuning::Tuning(Guard& guard, Bank& bank, const Workspace* workspace, Budget& budget,
               Progress& progress)
    : guard_(guard), bank_(bank), budget_(budget), progress_(progress) {
  if (workspace) checkpoints_.emplace(workspace->checkpoints());
}

StepReport Tuning::run(Stage stage, double share, double until_percent) {
  progress_.begin(facts(stage).name, until_percent);
  const TuningJob job = make_job(share);
  StepReport step = {std::string(facts(stage).name), std::string(facts(stage).summary)};
  try {
    const TuningResult result = search(stage, job);
    step = adopt(stage, result);
    const bool kept = was_kept(step, result);
    const BankSummary summary = conclude(job, result, kept);
    if (!kept && !std::ranges::all_of(result.improved, is_from_bank)) {
      // What the bank knew before must not fall with the new findings, and the model should record
      // that the defaults held.
      TuningJob known = make_job(0);
      known.checkpoints = nullptr;
      StepReport fallback = adopt(stage, search(stage, known));
      if (fallback.changes > 0) step = std::move(fallback);
    }
    step.why += describe_search(result);
    step.bank = {summary.added, summary.updated, summary.hits};
    if (job.seconds == 0 && result.workloads + result.hits == 0) {
      step.status = StepStatus::kSkipped;
      step.why = cat("the bank has nothing for it, and {}",
                     share > 0 ? "the budget leaves no time" : "it was not asked for");
    }
    pass_on_warnings(result);
  } catch (const std::exception& error) {
    if (progress_.stopped()) throw;
    step.status = StepStatus::kReverted;
    step.why = cat("failed: {}", error.what());
  }
  return step;
}

TuningJob Tuning::make_job(double share) {
  // A search that was interrupted near its end still has to hold its final, or all is lost.
  constexpr double kLeastShare = 0.1;
  const double least = share > 0 ? kLeastShare * budget_.total() : 0;
  return {.samples = guard_.test_set().timed,
          .seconds = std::max(least, budget_.left(share)),
          .effort = budget_.total(),
          .max_error = guard_.accuracy().budget,
          .bank = &bank_,
          .checkpoints = checkpoints_ ? &*checkpoints_ : nullptr};
}

TuningResult Tuning::search(Stage stage, TuningJob job) {
  const std::shared_ptr<const Program>& program = guard_.program();
  Timer since_paid;
  const auto pay = [&] { budget_.spend(std::exchange(since_paid, {}).seconds()); };
  job.progress = [&](double fraction) {
    pay();
    progress_.advance(fraction);
  };
  TuningResult result = facts(stage).tune(program, job);
  pay();
  searched_ |= result.workloads > 0;
  return result;
}

// New findings have to win a long race. Those from the bank have won one, and only must not lose.
StepReport Tuning::adopt(Stage stage, const TuningResult& result) {
  const bool is_new = !std::ranges::all_of(result.improved, is_from_bank);
  const auto apply = [&](Recipe& recipe) {
    // With no answer at all, the model must not claim to be tuned here.
    if (result.workloads + result.hits > 0) recipe.schedule = result.schedule;
    return static_cast<int>(result.improved.size());
  };
  Trial trial;
  if (budget_.total() > 0) trial.rules = is_new ? kLongRace : kShortRace;
  StepReport step = guard_.attempt({facts(stage).name, facts(stage).summary, apply, is_new}, trial);
  list_operators(result, step);
  return step;
}

void Tuning::pass_on_warnings(const TuningResult& result) {
  warn_of(bank_, progress_);
  if (checkpoints_) warn_of(*checkpoints_, progress_);
  if (result.rejected > 0) {
    progress_.warn(
        cat("tuning refused {} for a wrong answer", count_of(result.rejected, "candidate")));
  }
  const std::string busy = result.noise.warning();
  if (!busy.empty() && !std::exchange(warned_of_noise_, true)) progress_.warn(busy);
}

}  // namespace burnish
