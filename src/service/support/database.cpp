#include "service/support/database.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <nlohmann/json.hpp>

#include "service/support/json.h"

namespace burnish::service {
namespace {

constexpr int kBusyMs = 5000;

int bind_value(sqlite3_stmt* statement, int index, const Json& value) {
  if (value.is_null()) return sqlite3_bind_null(statement, index);
  if (value.is_boolean()) return sqlite3_bind_int(statement, index, value.get<bool>());
  if (value.is_number_integer()) return sqlite3_bind_int64(statement, index, value.get<int64_t>());
  if (value.is_number()) return sqlite3_bind_double(statement, index, value.get<double>());
  const std::string text = value.is_string() ? value.get<std::string>() : dump(value);
  return sqlite3_bind_text64(statement, index, text.data(), text.size(), SQLITE_TRANSIENT,
                             SQLITE_UTF8);
}

Json read_column(sqlite3_stmt* statement, int index) {
  const char* stated = sqlite3_column_decltype(statement, index);
  const std::string_view declared = stated ? stated : "";
  const int type = sqlite3_column_type(statement, index);
  if (type == SQLITE_NULL) return nullptr;
  if (declared == "BOOLEAN") return sqlite3_column_int(statement, index) != 0;
  if (type == SQLITE_INTEGER) return int64_t{sqlite3_column_int64(statement, index)};
  if (type == SQLITE_FLOAT) return sqlite3_column_double(statement, index);
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement, index));
  const std::string_view text(bytes, sqlite3_column_bytes(statement, index));
  return declared == "JSON_TEXT" ? Json::parse(text) : Json(text);
}

}  // namespace

Database::Database(const fs::path& path, const std::vector<std::string_view>& migrations)
    : path_(path), handle_(nullptr, sqlite3_close) {
  // SQLite would make it readable by all, and it holds the workers' tokens.
  open_file(path, O_RDWR | O_CREAT, 0600);
  sqlite3* opened = nullptr;
  const int code = sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READWRITE, nullptr);
  handle_.reset(opened);
  check(code);
  sqlite3_busy_timeout(opened, kBusyMs);

  const size_t version = value("PRAGMA user_version", {});
  if (version > migrations.size()) {
    fail("{}: has version {}, and this Burnish reads up to {}; use a later one", path.string(),
         version, migrations.size());
  }
  execute_script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
  for (size_t next = version; next < migrations.size(); ++next) {
    transaction(
        [&] { execute_script(cat("{} PRAGMA user_version = {}", migrations[next], next + 1)); });
  }
}

Json Database::rows(const std::string& sql, Values values) { return execute(sql, values); }

Json Database::row(const std::string& sql, Values values) {
  Json found = execute(sql, values);
  return found.empty() ? Json() : std::move(found[0]);
}

Json Database::value(const std::string& sql, Values values) {
  const Json found = row(sql, values);
  return found.is_null() ? found : found.front();
}

bool Database::change(const std::string& sql, Values values) {
  const std::scoped_lock lock(mutex_);
  execute(sql, values);
  return sqlite3_changes(handle_.get()) > 0;
}

void Database::insert(std::string_view table, const Json& row) {
  std::vector<std::string> columns;
  for (const auto& item : row.items()) columns.push_back(item.key());
  const std::vector<std::string> marks(columns.size(), "?");
  execute(cat("INSERT INTO {} ({}) VALUES ({})", table, join(columns, ", "), join(marks, ", ")),
          std::vector<Json>(row.begin(), row.end()));
}

void Database::update(std::string_view table, const std::string& id, const Json& row) {
  std::vector<std::string> assignments;
  for (const auto& item : row.items()) assignments.push_back(item.key() + " = ?");
  std::vector<Json> values(row.begin(), row.end());
  values.emplace_back(id);
  execute(cat("UPDATE {} SET {} WHERE id = ?", table, join(assignments, ", ")), values);
}

void Database::transaction(const std::function<void()>& action) {
  const std::scoped_lock lock(mutex_);
  execute_script("SAVEPOINT step");
  try {
    action();
    execute_script("RELEASE step");
  } catch (...) {
    sqlite3_exec(handle_.get(), "ROLLBACK TO step; RELEASE step", nullptr, nullptr, nullptr);
    throw;
  }
}

Json Database::execute(const std::string& sql, const std::vector<Json>& values) {
  const std::scoped_lock lock(mutex_);
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  BURNISH_CHECK(sqlite3_bind_parameter_count(statement) == std::ssize(values));
  for (int i = 0; i < std::ssize(values); ++i) check(bind_value(statement, i + 1, values[i]));

  Json found = Json::array();
  for (int code = sqlite3_step(statement); code != SQLITE_DONE; code = sqlite3_step(statement)) {
    if (code != SQLITE_ROW) check(code);
    Json& row = found.emplace_back();
    for (int i = 0; i < sqlite3_column_count(statement); ++i) {
      row[sqlite3_column_name(statement, i)] = read_column(statement, i);
    }
  }
  return found;
}

void Database::execute_script(const std::string& sql) {
  check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::check(int code) const {
  if (code == SQLITE_OK) return;
  refuse(code == SQLITE_FULL ? kNoSpace : kOurFault, "{}: {}", path_.string(),
         sqlite3_errmsg(handle_.get()));
}

}  // namespace burnish::service
