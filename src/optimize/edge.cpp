#include "optimize/edge.h"

#include <set>
#include <utility>

#include "base/format.h"
#include "optimize/confirm.h"
#include "optimize/words.h"
#include "tune/bank_upkeep.h"
#include "tune/tuner.h"

namespace burnish {
namespace {

bool is_device(const std::string& machine) { return machine.ends_with(cat("-{}", Isa::kNeon)); }

// Each machine's key, with a thread count that it was tuned for.
std::set<std::pair<std::string, int>> devices_in(const std::string& folder, int threads,
                                                 Progress& progress) {
  std::vector<std::string> warnings;
  std::set<std::pair<std::string, int>> devices;
  for (const Shelf& shelf : list_bank(folder, warnings)) {
    if (!is_device(shelf.machine)) continue;
    for (const BankEntry& entry : shelf.entries) {
      if (threads == 0 || entry.question.threads == threads) {
        devices.emplace(shelf.machine, entry.question.threads);
      }
    }
  }
  for (const std::string& warning : warnings) progress.warn(warning);
  return devices;
}

int recall_for_device(Recipe& recipe, const Options& options, Progress& progress) {
  const std::string folder = Bank::locate(options.bank);
  Schedule best = recipe.schedule;
  int most = 0;
  for (const auto& [machine, threads] : devices_in(folder, options.threads, progress)) {
    Bank bank(folder, machine);
    Recalled recalled = recall_schedule(recipe.graph, recipe.schedule, threads, bank, Isa::kNeon);
    const int hits = recalled.subgraph_hits + recalled.operator_hits;
    if (hits <= most) continue;
    best = std::move(recalled.schedule);
    most = hits;
  }
  recipe.schedule = std::move(best);
  if (most == 0 && is_device(recipe.schedule.machine)) {
    progress.tell("nothing was timed on the device; the model keeps the tuning that it had there");
  } else if (most == 0) {
    progress.tell(
        "nothing was timed on the device, and the bank has nothing from one for this model, so it "
        "gets the defaults; run `burnish tune` on the result there");
  } else {
    progress.tell(cat("nothing was timed on the device; it takes {} from the bank of {}, at {}",
                      count_of(most, "choice"), recipe.schedule.machine,
                      count_of(recipe.schedule.threads, "thread")));
  }
  return most;
}

}  // namespace

bool plans_for_device(const Options& options) {
  return options.device == Device::kEdge && supported_isas().back() != Isa::kNeon;
}

void forget_desktop(Schedule& schedule) {
  const bool is_devices =
      schedule.machine.empty() ? !schedule.allows(kSpendMemory) : is_device(schedule.machine);
  if (!is_devices) schedule = {.disabled = std::move(schedule.disabled)};
}

NumberFormats formats_for(const Options& options, NumberFormats own) {
  return plans_for_device(options) ? NumberFormats{.byte_dot = true} : own;
}

Rewrite read_device_bank(const Options& options, Progress& progress) {
  return {"read_bank", "takes the choices that were timed on such a device",
          [&](Recipe& recipe) { return recall_for_device(recipe, options, progress); }};
}

std::unique_ptr<Build> finish_for_device(Guard& guard, const Recipe& baseline,
                                         const Options& options, Progress& progress,
                                         Report& report) {
  report.optimizations.push_back(guard.attempt(read_device_bank(options, progress), {}));
  std::unique_ptr<Build> result = guard.release();
  report.accuracy = guard.accuracy();
  if (const std::string fault = describe_breach(report.accuracy); !fault.empty()) {
    revert_all(fault, report);
    result = std::make_unique<Build>(baseline, result->threads(), progress);
  }
  const Schedule& schedule = result->recipe().schedule;
  report.planned_for = {.cpu = "Arm64",
                        .isa = std::string(to_string(Isa::kNeon)),
                        .machine = is_device(schedule.machine) ? schedule.machine : "arm64",
                        .threads = schedule.threads};
  return result;
}

}  // namespace burnish
