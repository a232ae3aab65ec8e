#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "service/support/database.h"
#include "support/errors.h"
#include "support/folder.h"
#include "support/tensors.h"

namespace burnish::service {
namespace {

using burnish::testing::error_of;
using burnish::testing::TemporaryFolder;
using ::testing::HasSubstr;

constexpr std::string_view kFirst = "CREATE TABLE t (id TEXT, data JSON_TEXT, flag BOOLEAN);";
constexpr std::string_view kSecond = "ALTER TABLE t ADD COLUMN size REAL DEFAULT 0.5;";

TEST(Database, MigratesItsRowsOrElseStaysAsItWas) {
  const TemporaryFolder folder;
  const std::string path = folder.path("a.db");
  Json row = {{"id", "12"}, {"data", {{"a", {1, "b"}}}}, {"flag", true}};
  Database(path, {kFirst}).insert("t", row);

  EXPECT_THAT(error_of([&] {
                Database(path, {kFirst, "DELETE FROM t; NONSENSE;"});
              }),
              HasSubstr("syntax error"));
  row["size"] = 0.5;
  EXPECT_EQ(Database(path, {kFirst, kSecond}).row("SELECT * FROM t", {}), row);
  EXPECT_THAT(error_of([&] { Database(path, {kFirst}); }), HasSubstr("has version 2"));
}

TEST(Database, UndoesATransactionThatThrowsWithThoseInsideIt) {
  const TemporaryFolder folder;
  Database database(folder.path("a.db"), {kFirst});
  const auto insert_and_fail = [&] {
    database.transaction([&] { database.insert("t", {{"id", "a"}}); });
    fail("too late");
  };
  EXPECT_EQ(error_of([&] { database.transaction(insert_and_fail); }), "too late");
  EXPECT_EQ(database.value("SELECT count(*) FROM t", {}), 0);
}

TEST(InnerPath, NeverLeavesItsFolder) {
  burnish::testing::Random random(0);
  int accepted = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string name;
    while (random.chance(0.85)) name += random.pick<std::string>({"a", ".", "..", "/", "\\"});
    fs::path inner;
    if (error_of([&] { inner = inner_path(name); }) != "no error") continue;
    const std::string whole = ("/in/here" / inner).lexically_normal();
    ASSERT_THAT(whole, ::testing::MatchesRegex("/in/here/.*[^/]")) << name;
    ++accepted;
  }
  EXPECT_GT(accepted, 500);
}

}  // namespace
}  // namespace burnish::service
