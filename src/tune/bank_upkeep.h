// Looking after whole banks, with the results of every machine in them. Unlike a job, these are
// asked for by name, so they throw when they cannot do what was asked. Parts that cannot be read
// are skipped, and added to `warnings`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tune/bank.h"

namespace burnish {

// What one stage found on one kind of machine.
struct Shelf {
  Stage stage = Stage::kOperators;
  std::string machine;
  std::vector<BankEntry> entries;
};

// Empty if there is no such folder.
std::vector<Shelf> list_bank(const std::string& folder, std::vector<std::string>& warnings);

// Where both banks answer a question, the deeper search wins, and then the later one.
BankChanges merge_bank(const std::string& from, const std::string& into,
                       std::vector<std::string>& warnings);

// Damaged entries always go, as do those for tactics that have since been replaced.
struct PruneRules {
  bool other_machines = false;
  std::optional<double> older_than_days;
  std::string own_card;  // The type of this machine's GPU, which is no other machine.
};

// Returns how many entries went.
int prune_bank(const std::string& folder, const PruneRules& rules,
               std::vector<std::string>& warnings);

// For people: the work at its sizes, and such as "dense vectors=2 row_block=48".
std::string describe_work(const BankEntry& entry);
std::string describe_choice(const BankEntry& entry);

}  // namespace burnish
