// `burnish bank list|merge|prune`: looking after banks.
#include <algorithm>
#include <utility>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "gpu/device.h"
#include "optimize/words.h"
#include "runtime/backend.h"
#include "tune/bank_upkeep.h"

namespace burnish::cli {
namespace {

using Warnings = std::vector<std::string>;

// Empty if there is none.
std::string own_card_type() {
  try {
    return gpu::find_card().type;
  } catch (const Error&) {
    return "";
  }
}

bool beats_the_default(const BankEntry& entry) {
  return entry.seconds_after < entry.seconds_before;
}

std::string describe_shelf(const Shelf& shelf, bool with_entries) {
  const bool is_own =
      shelf.machine == (is_gpu_machine(shelf.machine) ? own_card_type() : machine_key());
  std::string text =
      cat("  {}/{}: {}, {} faster than the default{}\n", shelf.stage, visible(shelf.machine),
          count_of(std::ssize(shelf.entries), "result"),
          std::ranges::count_if(shelf.entries, beats_the_default), is_own ? " (this machine)" : "");
  if (!with_entries) return text;
  for (const BankEntry& entry : shelf.entries) {
    text += visible(cat("    {} on {}: {}, {} -> {}", describe_work(entry),
                        count_of(entry.question.threads, "thread"), describe_choice(entry),
                        milliseconds(entry.seconds_before * 1e3),
                        milliseconds(entry.seconds_after * 1e3)));
    text += '\n';
  }
  return text;
}

std::string list(const std::string& folder, const BankArguments& arguments, Warnings& warnings) {
  size_t total = 0;
  std::string text;
  for (const Shelf& shelf : list_bank(folder, warnings)) {
    total += shelf.entries.size();
    text += describe_shelf(shelf, arguments.entries);
  }
  return cat("{}: {}\n{}", visible(folder), count_of(total, "result"), text);
}

std::string merge(const std::string& folder, const BankArguments& arguments, Warnings& warnings) {
  std::string text;
  for (const std::string& source : arguments.sources) {
    const BankChanges changes = merge_bank(source, folder, warnings);
    text += cat("Merged {} into {}: {} added, {} updated, {} kept\n", visible(source),
                visible(folder), changes.added, changes.updated, changes.kept);
  }
  return text;
}

std::string prune(const std::string& folder, const BankArguments& arguments, Warnings& warnings) {
  const PruneRules rules = {arguments.other_machines, arguments.older_than_days,
                            arguments.other_machines ? own_card_type() : ""};
  const int count = prune_bank(folder, rules, warnings);
  return cat("Removed {} from {}\n", count_of(count, "result"), visible(folder));
}

}  // namespace

void bank_command(const Arguments& arguments) {
  // In the order of BankAction.
  constexpr decltype(&list) kActions[] = {list, merge, prune};
  Warnings warnings;
  const std::string text = kActions[static_cast<size_t>(arguments.bank.action)](
      Bank::locate(arguments.options.bank), arguments.bank, warnings);
  if (std::string doubt = Bank::doubt(arguments.options.bank); !doubt.empty()) {
    warnings.push_back(std::move(doubt));
  }
  for (const std::string& warning : warnings) complain("warning", warning);
  print(text);
}

}  // namespace burnish::cli
