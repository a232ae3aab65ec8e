// The bank: what tuning has learned, kept so that it is learned once. A folder holds one SQLite
// file for each stage and kind of machine, graph/<cpu>/bank.sqlite and op/<cpu>/bank.sqlite.
//
// A bank only ever saves time, so nothing that is wrong with it may fail a job: what cannot be read
// is a miss, what cannot be written is dropped, and either leaves a warning.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/cpu.h"
#include "kernels/tactic.h"

namespace burnish {

enum class Stage : uint8_t { kSubgraphs, kOperators };
constexpr Stage kStages[] = {Stage::kSubgraphs, Stage::kOperators};

// The stage's folder: "graph" or "op".
std::string_view to_string(Stage stage);

// What was asked. It holds no names of nodes or symbols, and no weights.
struct Question {
  Stage stage = Stage::kOperators;
  int threads = 1;
  // A kernel's or a decision's key, less its sizes.
  std::string work;
  // The sizes at which it was timed.
  std::vector<Shape> shapes;
  // What there was to choose from, with each tactic as "name@version".
  std::string field;

  friend bool operator==(const Question&, const Question&) = default;
};

struct BankEntry {
  Question question;

  // The best that was found, which may be the default: a decision's option, or else a tactic.
  std::string choice;
  Params packing;
  Params params;
  // Of the default and of the choice.
  double seconds_before = 0;
  double seconds_after = 0;

  // How far the search went: what it has timed, and the budget of the last job that saw it through.
  std::set<std::string> tried;
  double effort = 0;
  bool exhausted = false;  // Nothing is left to try.

  int64_t saved_at = 0;  // In Unix time. Set on saving, if it is 0.

  friend bool operator==(const BankEntry&, const BankEntry&) = default;
};

struct BankChanges {
  int added = 0;
  int updated = 0;
  int kept = 0;  // The bank's own entry came from a deeper or a later search.
};

class BankFile;

// For one thread at a time. Any number of processes may share the folder.
class Bank {
 public:
  // `argument` unless it is empty, else TUNE_BANK_PATH, else burnish/bank in the user's cache.
  static std::string locate(const std::string& argument);

  // For a command that only reads: a warning if `argument` names no folder. Else empty.
  static std::string doubt(const std::string& argument);

  // Touches nothing yet, and makes the folder only to save in it.
  explicit Bank(std::string folder, std::string machine = machine_key());

  const std::string& folder() const { return folder_; }
  const std::string& machine() const { return machine_; }
  std::string path(Stage stage) const;
  // For the user, each with its cure. None comes twice.
  const std::vector<std::string>& warnings() const { return warnings_; }

  std::optional<BankEntry> find(const Question& question);
  // At any shapes, and from any field.
  std::vector<BankEntry> find(Stage stage, int threads, std::string_view work);
  std::vector<BankEntry> entries(Stage stage);

  // Saves all of a stage's entries or none. Gives nothing if the bank could not be written.
  std::optional<BankChanges> save(std::span<const BankEntry> entries);
  // For checkpoints, which are all of one stage: the last word counts, however shallow, and the
  // disk is not waited for.
  void overwrite(std::span<const BankEntry> entries);
  // Drops damaged entries, and those for which `drop` holds. Gives how many went, or nothing as
  // save() does.
  std::optional<int> erase_if(Stage stage, const std::function<bool(const BankEntry&)>& drop);

 private:
  // A scan gives the sink each entry that it wants, and nothing for one that is damaged.
  using Sink = std::function<void(std::optional<BankEntry>)>;
  using Scan = std::function<void(BankFile&, const Sink&)>;

  // Each opens the file afresh, so no lock is held and no stale file is kept between calls.
  std::vector<BankEntry> read(Stage stage, const Scan& scan);
  bool write(Stage stage, bool synced, const std::function<void(BankFile&)>& change);
  // Moves a damaged file away, and returns what can still be read of it.
  std::vector<BankEntry> set_aside(Stage stage);
  void warn(std::string warning);

  std::string folder_;
  std::string machine_;
  std::vector<std::string> warnings_;
  std::set<Stage> unreadable_;
};

}  // namespace burnish
