#include "tune/bank.h"

#include <gmock/gmock.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/format.h"
#include "support/errors.h"
#include "support/folder.h"
#include "support/tensors.h"
#include "tune/bank_upkeep.h"

namespace burnish::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSubsetOf;
using ::testing::SizeIs;

constexpr Stage kStage = Stage::kOperators;
constexpr std::string_view kFile = "bank/op/cpu/bank.sqlite";

BankEntry entry(int size, double effort = 30) {
  const Tactic& tactic = *all_tactics()[0];
  return {.question = {kStage,
                       2,
                       "cpu.Dense(float32, const float32, _)",
                       {{size, 8}, {8, 4}, {}},
                       cat("{}@{}", tactic.name, tactic.version)},
          .choice = "dense",
          .packing = {{"vectors", 2}},
          .params = {{"row_block", kWhole}, {"split", 1}},
          .seconds_before = 1.5e-5,
          .seconds_after = 1e-5,
          .tried = {"dense vectors=2", "dense vectors=3"},
          .effort = effort,
          .saved_at = 1700000000};
}

std::vector<BankEntry> entries(int first, int count) {
  std::vector<BankEntry> all;
  for (int size = first; size < first + count; ++size) all.push_back(entry(size));
  return all;
}

// Starts `work` in a process of its own. The result waits for it, and tells whether it gave true.
std::function<bool()> spawn(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  return [child] {
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
  };
}

class BankTest : public ::testing::Test {
 protected:
  void run_sql(const std::string& sql) const {
    sqlite3* database = nullptr;
    ASSERT_EQ(sqlite3_open(folder.path(kFile).c_str(), &database), SQLITE_OK);
    EXPECT_EQ(sqlite3_exec(database, sql.c_str(), nullptr, nullptr, nullptr), SQLITE_OK)
        << sqlite3_errmsg(database);
    sqlite3_close(database);
  }
  Bank reopened() const { return Bank(bank.folder(), "cpu"); }

  TemporaryFolder folder;
  Bank bank{folder.path("bank"), "cpu"};
  std::vector<std::string> warnings;
};

TEST_F(BankTest, EntriesComeBackAsTheyWentIn) {
  EXPECT_FALSE(bank.find(entry(1).question));
  EXPECT_THAT(folder.names(), IsEmpty());
  EXPECT_EQ(bank.save(entries(1, 3))->added, 3);
  EXPECT_EQ(reopened().entries(kStage), entries(1, 3));
  EXPECT_EQ(bank.find(entry(2).question), entry(2));
  EXPECT_THAT(bank.find(kStage, 4, entry(1).question.work), IsEmpty());
  EXPECT_THAT(bank.entries(Stage::kSubgraphs), IsEmpty());
  EXPECT_THAT(Bank(bank.folder(), "other").entries(kStage), IsEmpty());
  EXPECT_THAT(bank.warnings(), IsEmpty());
}

TEST_F(BankTest, IsFoundByArgumentThenVariableThenCache) {
  EXPECT_TRUE(spawn([] {
    setenv("HOME", "/home/u", 1);
    unsetenv("XDG_CACHE_HOME");
    unsetenv("TUNE_BANK_PATH");
    std::string found = Bank::locate("");
    setenv("XDG_CACHE_HOME", "/cache", 1);
    found += " " + Bank::locate("");
    setenv("TUNE_BANK_PATH", "variable", 1);
    found += " " + Bank::locate("") + " " + Bank::locate("argument");
    return found == "/home/u/.cache/burnish/bank /cache/burnish/bank variable argument";
  })());
}

// As the first release wrote it. This text must never change.
TEST_F(BankTest, VersionOneOpens) {
  folder.write(kFile, "");
  run_sql(R"sql(
    PRAGMA application_id = 1114795586;
    PRAGMA user_version = 1;
    CREATE TABLE entries (
      work TEXT, threads TEXT, shapes TEXT, field TEXT,
      choice TEXT, packing TEXT, params TEXT, seconds_before TEXT, seconds_after TEXT,
      tried TEXT, effort TEXT, exhausted TEXT, saved_at TEXT, checksum TEXT,
      UNIQUE (work, threads, shapes, field));
    INSERT INTO entries VALUES (
      'cpu.Dense(float32, const float32, _)', '2', '7,8,;8,4,;;', 'dense@1',
      'dense', 'vectors=2;', 'row_block=1073741824;split=1;', '1.5e-05', '1e-05',
      'dense vectors=2;dense vectors=3;', '30', '0', '1700000000', 'e44cebf07c4ee519'))sql");
  BankEntry stored = entry(7);
  stored.question.field = "dense@1";
  EXPECT_THAT(bank.entries(kStage), ElementsAre(stored));
  EXPECT_TRUE(bank.save(entries(1, 1)));
  EXPECT_THAT(bank.warnings(), IsEmpty());
}

TEST_F(BankTest, TwoProcessesWriteAtOnce) {
  const auto writer = [&](int first) {
    return spawn([&] {
      for (int size = first; size < first + 20; ++size) {
        const BankEntry batch[] = {entry(size), entry(0, size)};
        if (!bank.save(batch) || bank.find(batch[0].question) != batch[0]) return false;
      }
      return bank.warnings().empty();
    });
  };
  for (const auto& succeeded : {writer(1), writer(21)}) EXPECT_TRUE(succeeded());
  EXPECT_THAT(bank.entries(kStage), SizeIs(41));
  EXPECT_EQ(bank.find(entry(0).question), entry(0, 40));
}

TEST_F(BankTest, AWriterKilledHalfwayLeavesTheBankAsItWas) {
  bank.save(entries(1, 3));
  EXPECT_FALSE(spawn([&] {
    // The signal comes when the file passes the limit, with part of the pages written.
    const rlimit limit = {64 << 10, 64 << 10};
    setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, [](int) { raise(SIGKILL); });
    bank.save(entries(10, 500));
    return true;
  })());
  EXPECT_EQ(bank.entries(kStage), entries(1, 3));
  EXPECT_THAT(bank.warnings(), IsEmpty());
}

TEST_F(BankTest, AFullDiskLosesNothingThatWasThere) {
  bank.save(entries(1, 3));
  for (const rlim_t bytes : {0, 5000, 64 << 10}) {
    EXPECT_TRUE(spawn([&] {
      const rlimit limit = {bytes, bytes};
      setrlimit(RLIMIT_FSIZE, &limit);
      std::signal(SIGXFSZ, SIG_IGN);
      return !bank.save(entries(10, 500)) && bank.warnings().at(0).ends_with("has room");
    })())
        << bytes;
    EXPECT_EQ(bank.entries(kStage), entries(1, 3));
  }
}

TEST_F(BankTest, AReadOnlyBankStillServes) {
  bank.save(entries(1, 3));
  EXPECT_TRUE(spawn([&] {
    chmod(folder.path("").c_str(), 0755);
    chmod(folder.path(kFile).c_str(), 0444);
    constexpr uid_t kNobody = 65534;
    if (geteuid() == 0 && setuid(kNobody) != 0) return false;  // Permissions do not bind root.
    return !bank.save(entries(4, 1)) && bank.entries(kStage) == entries(1, 3) &&
           bank.warnings().size() == 1 &&
           bank.warnings()[0].find("permissions") != std::string::npos;
  })());
}

TEST_F(BankTest, AForeignOrNewerFileIsLeftAlone) {
  const std::pair<const char*, const char*> cases[] = {
      {"PRAGMA user_version = 2", "a newer Burnish"},
      {"PRAGMA application_id = 0", "another program's"}};
  bank.save(entries(1, 3));
  for (const auto& [change, cause] : cases) {
    run_sql(change);
    const std::string before = folder.read(kFile);
    Bank other = reopened();
    EXPECT_THAT(other.entries(kStage), IsEmpty());
    EXPECT_FALSE(other.save(entries(4, 1)));
    EXPECT_THAT(other.warnings(), ElementsAre(HasSubstr(cause), HasSubstr(cause)));
    EXPECT_EQ(folder.read(kFile), before);
  }
}

TEST_F(BankTest, ADamagedEntryIsSkippedUntilItIsPruned) {
  bank.save(entries(1, 3));
  run_sql("UPDATE entries SET packing = 'vectors=3;' WHERE rowid = 1");
  EXPECT_EQ(bank.entries(kStage), entries(2, 2));
  EXPECT_THAT(bank.warnings(), ElementsAre(HasSubstr("bank prune")));
  EXPECT_EQ(prune_bank(bank.folder(), {}, warnings), 1);
  EXPECT_EQ(list_bank(bank.folder(), warnings).at(0).entries, entries(2, 2));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(BankTest, ADamagedFileIsSetAside) {
  folder.write(kFile, std::string(5000, 'x'));
  EXPECT_THAT(bank.entries(kStage), IsEmpty());
  EXPECT_TRUE(bank.save(entries(1, 3)));
  EXPECT_EQ(bank.entries(kStage), entries(1, 3));
  EXPECT_THAT(bank.warnings(), ElementsAre(HasSubstr("is damaged"), HasSubstr("moved")));
  EXPECT_EQ(folder.read(cat("{}.damaged", kFile)), std::string(5000, 'x'));
}

TEST_F(BankTest, RandomDamageNeverGivesAWrongEntry) {
  const std::vector<BankEntry> saved = entries(1, 41);
  bank.save(std::span(saved).first(40));
  const std::string whole = folder.read(kFile);
  Random random(6);
  for (int trial = 0; trial < 40; ++trial) {
    std::string bytes = whole;
    for (int i = 0; i < trial; ++i)
      bytes[random.between(0, bytes.size() - 1)] ^= 1 << random.between(0, 7);
    if (trial % 4 == 0) bytes.resize(random.between(0, bytes.size()));
    folder.write(kFile, bytes);
    Bank damaged = reopened();
    EXPECT_THAT(damaged.entries(kStage), IsSubsetOf(saved)) << trial;
    EXPECT_TRUE(damaged.save(std::span(saved).last(1)) || !damaged.warnings().empty());
    EXPECT_THAT(damaged.entries(kStage), IsSubsetOf(saved)) << trial;
  }
}

TEST_F(BankTest, MergingKeepsTheDeeperSearch) {
  const BankEntry ours[] = {entry(1, 30), entry(2, 30), entry(3, 30)};
  const BankEntry theirs[] = {entry(1, 10), entry(2, 60), entry(3, 30), entry(4, 10)};
  bank.save(ours);
  Bank(folder.path("theirs"), "cpu").save(theirs);
  Bank(folder.path("theirs"), "other").save(entries(1, 1));

  const BankChanges changes = merge_bank(folder.path("theirs"), bank.folder(), warnings);
  EXPECT_EQ(std::tie(changes.added, changes.updated, changes.kept), std::tuple(2, 1, 2));
  EXPECT_THAT(bank.entries(kStage),
              ::testing::UnorderedElementsAre(ours[0], theirs[1], ours[2], theirs[3]));
  EXPECT_THAT(list_bank(bank.folder(), warnings), SizeIs(2));
  EXPECT_THAT(error_of([&] { merge_bank(folder.path("none"), bank.folder(), warnings); }),
              HasSubstr("there is no bank"));
}

TEST_F(BankTest, PruningDropsWhatTheRulesName) {
  std::vector<BankEntry> all = entries(1, 3);
  all[0].question.field += "0";  // Another version.
  all[2].saved_at = 0;           // Now.
  Bank(bank.folder()).save(all);
  bank.save(std::span(all).last(1));

  EXPECT_EQ(prune_bank(bank.folder(), {}, warnings), 1);
  EXPECT_EQ(prune_bank(bank.folder(), {.older_than_days = 7}, warnings), 1);
  EXPECT_EQ(prune_bank(bank.folder(), {.other_machines = true}, warnings), 1);
  const std::vector<Shelf> shelves = list_bank(bank.folder(), warnings);
  ASSERT_THAT(shelves, SizeIs(1));
  EXPECT_EQ(shelves[0].machine, machine_key());
  ASSERT_THAT(shelves[0].entries, SizeIs(1));
  EXPECT_EQ(describe_work(shelves[0].entries[0]),
            "cpu.Dense(float32, const float32, _) at [3,8] [8,4]");
  EXPECT_EQ(describe_choice(shelves[0].entries[0]), "dense vectors=2 row_block=all split=1");
}

}  // namespace
}  // namespace burnish::testing
