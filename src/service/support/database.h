// SQLite, with rows as JSON objects. A column declared JSON_TEXT holds any JSON, and one declared
// BOOLEAN holds true or false. Threads may share a Database. A change is on the disk once it
// returns.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "service/support/files.h"
#include "service/support/refusal.h"

struct sqlite3;

namespace burnish::service {

class Database {
 public:
  using Values = std::initializer_list<Json>;

  // Runs those of `migrations` that the file has not had. Their number is its version.
  Database(const fs::path& path, const std::vector<std::string_view>& migrations);

  // `values` fill the statement's question marks.
  Json rows(const std::string& sql, Values values);
  // The first row, or its first column. Null if there is none.
  Json row(const std::string& sql, Values values);
  Json value(const std::string& sql, Values values);
  // Returns whether it changed a row.
  bool change(const std::string& sql, Values values);

  // The keys of `row` are the columns, so they must be ours and never a user's.
  void insert(std::string_view table, const Json& row);
  void update(std::string_view table, const std::string& id, const Json& row);

  // All of `action` or none, with no other thread in between. Transactions may nest.
  void transaction(const std::function<void()>& action);

 private:
  Json execute(const std::string& sql, const std::vector<Json>& values);
  void execute_script(const std::string& sql);
  void check(int code) const;

  fs::path path_;
  std::recursive_mutex mutex_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace burnish::service
