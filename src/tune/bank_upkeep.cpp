#include "tune/bank_upkeep.h"

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <set>
#include <utility>

#include "base/error.h"
#include "tune/questions.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

// Without their entries.
std::vector<Shelf> find_shelves(const std::string& folder, std::vector<std::string>& warnings) {
  std::error_code error;
  if (fs::exists(folder, error) && !fs::is_directory(folder, error)) {
    fail("the bank '{}' is a file; name the folder that holds graph/ and op/", folder);
  }
  std::vector<Shelf> shelves;
  for (const Stage stage : kStages) {
    const fs::path parent = fs::path(folder) / to_string(stage);
    std::set<std::string> machines;
    for (fs::directory_iterator next(parent, error), end; !error && next != end;
         next.increment(error)) {
      std::error_code ignored;
      const std::string machine = next->path().filename();
      if (fs::exists(Bank(folder, machine).path(stage), ignored)) machines.insert(machine);
    }
    if (error && error != std::errc::no_such_file_or_directory) {
      warnings.push_back(cat("cannot list '{}': {}", parent.string(), error.message()));
    }
    for (const std::string& machine : machines) shelves.push_back({stage, machine});
  }
  return shelves;
}

void pass_on_warnings(const Bank& bank, std::vector<std::string>& warnings) {
  warnings.insert(warnings.end(), bank.warnings().begin(), bank.warnings().end());
}

}  // namespace

std::vector<Shelf> list_bank(const std::string& folder, std::vector<std::string>& warnings) {
  std::vector<Shelf> shelves = find_shelves(folder, warnings);
  for (Shelf& shelf : shelves) {
    Bank bank(folder, shelf.machine);
    shelf.entries = bank.entries(shelf.stage);
    pass_on_warnings(bank, warnings);
  }
  std::erase_if(shelves, [](const Shelf& shelf) { return shelf.entries.empty(); });
  return shelves;
}

BankChanges merge_bank(const std::string& from, const std::string& into,
                       std::vector<std::string>& warnings) {
  if (find_shelves(from, warnings).empty()) {
    fail("there is no bank in '{}'; name the folder that holds graph/ and op/", from);
  }
  BankChanges total;
  for (const Shelf& shelf : list_bank(from, warnings)) {
    Bank bank(into, shelf.machine);
    const std::optional<BankChanges> changes = bank.save(shelf.entries);
    if (!changes) fail("{}", bank.warnings().back());
    pass_on_warnings(bank, warnings);
    total.added += changes->added;
    total.updated += changes->updated;
    total.kept += changes->kept;
  }
  return total;
}

int prune_bank(const std::string& folder, const PruneRules& rules,
               std::vector<std::string>& warnings) {
  constexpr double kDay = 24 * 60 * 60;
  const double now = std::time(nullptr);
  int total = 0;
  for (const Shelf& shelf : find_shelves(folder, warnings)) {
    const bool unwanted =
        rules.other_machines && shelf.machine != machine_key() && shelf.machine != rules.own_card;
    Bank bank(folder, shelf.machine);
    const std::optional<int> count = bank.erase_if(shelf.stage, [&](const BankEntry& entry) {
      return unwanted || is_outdated(entry.question, all_tactics()) ||
             (rules.older_than_days && now - entry.saved_at >= *rules.older_than_days * kDay);
    });
    if (!count) fail("{}", bank.warnings().back());
    pass_on_warnings(bank, warnings);
    total += *count;
  }
  return total;
}

std::string describe_work(const BankEntry& entry) {
  std::vector<Shape> shapes = entry.question.shapes;
  std::erase(shapes, Shape());
  return cat("{} at {}", entry.question.work, join(shapes, " "));
}

std::string describe_choice(const BankEntry& entry) {
  return spell_choice(entry.choice, entry.packing, entry.params);
}

}  // namespace burnish
