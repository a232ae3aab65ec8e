#include "tune/bank.h"

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <tuple>
#include <utility>

#include "base/format.h"
#include "base/user.h"
#include "tune/bank_file.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;
using Access = BankFile::Access;

BankEntry dated(BankEntry entry) {
  if (entry.saved_at == 0) entry.saved_at = std::time(nullptr);
  return entry;
}

bool supersedes(const BankEntry& entry, const BankEntry& old) {
  const auto depth = [](const BankEntry& e) {
    return std::tuple(e.exhausted, e.effort, e.saved_at);
  };
  return depth(entry) >= depth(old) && entry != old;
}

}  // namespace

std::string_view to_string(Stage stage) { return stage == Stage::kSubgraphs ? "graph" : "op"; }

std::string Bank::locate(const std::string& argument) {
  if (!argument.empty()) return argument;
  const char* variable = std::getenv("TUNE_BANK_PATH");
  return variable && *variable ? variable : user_cache_folder() + "/bank";
}

std::string Bank::doubt(const std::string& argument) {
  std::error_code ignored;
  if (argument.empty() || fs::is_directory(argument, ignored)) return "";
  return cat("there is no bank at '{}'; check the path", argument);
}

Bank::Bank(std::string folder, std::string machine)
    : folder_(std::move(folder)), machine_(std::move(machine)) {}

std::string Bank::path(Stage stage) const {
  // From "./", or SQLite would take a folder such as "file:x" for a URI.
  return fs::path(folder_.starts_with("file:") ? "." : "") / folder_ / to_string(stage) / machine_ /
         "bank.sqlite";
}

void Bank::warn(std::string warning) {
  if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(std::move(warning));
}

std::vector<BankEntry> Bank::read(Stage stage, const Scan& scan) {
  std::vector<BankEntry> entries;
  std::error_code error;
  if (unreadable_.contains(stage) || (!fs::exists(path(stage), error) && !error)) return entries;
  try {
    BankFile file(path(stage), stage, Access::kRead);
    scan(file, [&](std::optional<BankEntry> entry) {
      if (entry) return entries.push_back(std::move(*entry));
      warn(cat("skipped damaged entries in the bank '{}'; `burnish bank prune` removes them",
               path(stage)));
    });
  } catch (const BankFault& fault) {
    warn(cat("cannot read the bank '{}': {}", path(stage), fault.what()));
    // Each look at a file that stays locked would wait again.
    if (!fault.damaged()) unreadable_.insert(stage);
  }
  return entries;
}

std::vector<BankEntry> Bank::entries(Stage stage) {
  return read(stage, [](BankFile& file, const Sink& sink) {
    file.for_each([&](BankFile::Row row) { sink(std::move(row.entry)); });
  });
}

std::vector<BankEntry> Bank::find(Stage stage, int threads, std::string_view work) {
  return read(stage, [&](BankFile& file, const Sink& sink) {
    file.for_each(threads, work, [&](BankFile::Row row) { sink(std::move(row.entry)); });
  });
}

std::optional<BankEntry> Bank::find(const Question& question) {
  std::vector<BankEntry> found = read(question.stage, [&](BankFile& file, const Sink& sink) {
    file.for_each(question, [&](BankFile::Row row) { sink(std::move(row.entry)); });
  });
  // A damaged index may lead to another question's entry.
  if (found.empty() || found[0].question != question) return std::nullopt;
  return std::move(found[0]);
}

bool Bank::write(Stage stage, bool synced, const std::function<void(BankFile&)>& change) {
  const auto attempt = [&](std::span<const BankEntry> rescued) {
    std::error_code error;
    fs::create_directories(fs::path(path(stage)).parent_path(), error);
    if (error) throw BankFault(cat("{}; name another folder", error.message()));
    BankFile file(path(stage), stage, synced ? Access::kWrite : Access::kWriteUnsynced);
    for (const BankEntry& entry : rescued) file.put(entry);
    change(file);
    file.commit();
  };
  try {
    try {
      attempt({});
    } catch (const BankFault& fault) {
      if (!fault.damaged()) throw;
      attempt(set_aside(stage));
    }
    return true;
  } catch (const BankFault& fault) {
    warn(cat("cannot write the bank '{}': {}", path(stage), fault.what()));
    return false;
  }
}

std::vector<BankEntry> Bank::set_aside(Stage stage) {
  std::vector<BankEntry> rescued = entries(stage);
  const std::string aside = path(stage) + ".damaged";
  std::error_code error;
  fs::rename(path(stage), aside, error);
  if (error) throw BankFault(cat("it is damaged, and cannot be moved away: {}", error.message()));
  warn(cat(
      "moved a damaged bank to '{}', and started a new one with the {} entries that could be read",
      aside, rescued.size()));
  return rescued;
}

std::optional<BankChanges> Bank::save(std::span<const BankEntry> entries) {
  BankChanges total;
  for (const Stage stage : kStages) {
    const auto belongs = [&](const BankEntry& entry) { return entry.question.stage == stage; };
    if (std::ranges::none_of(entries, belongs)) continue;
    const BankChanges before = total;
    const auto change = [&](BankFile& file) {
      total = before;  // This may be the second attempt.
      for (const BankEntry& undated : entries) {
        if (!belongs(undated)) continue;
        const BankEntry entry = dated(undated);
        std::optional<BankEntry> old;
        file.for_each(entry.question, [&](BankFile::Row row) {
          if (row.entry && row.entry->question == entry.question) old = std::move(row.entry);
        });
        const bool replaces = !old || supersedes(entry, *old);
        if (replaces) file.put(entry);
        ++(!old ? total.added : replaces ? total.updated : total.kept);
      }
    };
    if (!write(stage, true, change)) return std::nullopt;
  }
  return total;
}

void Bank::overwrite(std::span<const BankEntry> entries) {
  if (entries.empty()) return;
  write(entries[0].question.stage, false, [&](BankFile& file) {
    for (const BankEntry& entry : entries) file.put(entry);
  });
}

std::optional<int> Bank::erase_if(Stage stage, const std::function<bool(const BankEntry&)>& drop) {
  std::vector<int64_t> doomed;
  const bool written = write(stage, true, [&](BankFile& file) {
    doomed.clear();
    file.for_each([&](const BankFile::Row& row) {
      if (!row.entry || drop(*row.entry)) doomed.push_back(row.id);
    });
    for (const int64_t id : doomed) file.erase(id);
  });
  return written ? std::optional<int>(doomed.size()) : std::nullopt;
}

}  // namespace burnish
