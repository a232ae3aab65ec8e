#include "tune/bank_file.h"

#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/format.h"
#include "runtime/offline_layout.h"

namespace burnish {
namespace {

constexpr int kApplicationId = 0x42726e42;  // "BrnB"
// Banks of every earlier version must go on opening.
constexpr int kFormatVersion = 1;
// Another writer holds the lock for milliseconds, unless it has been suspended.
constexpr int kLockWaitMs = 5000;

// Every column is text, so that the checksum covers the very bytes that are read back.
constexpr std::string_view kColumns =
    "work, threads, shapes, field, choice, packing, params, seconds_before, seconds_after, tried, "
    "effort, exhausted, saved_at, checksum";
using Cells = std::array<std::string, 14>;

constexpr std::string_view kSchema = R"(
  CREATE TABLE entries (
    work TEXT, threads TEXT, shapes TEXT, field TEXT,
    choice TEXT, packing TEXT, params TEXT, seconds_before TEXT, seconds_after TEXT,
    tried TEXT, effort TEXT, exhausted TEXT, saved_at TEXT, checksum TEXT,
    UNIQUE (work, threads, shapes, field)))";

[[noreturn]] void throw_fault(sqlite3* database) {
  const std::string_view cause = sqlite3_errmsg(database);
  switch (sqlite3_errcode(database) & 0xff) {
    case SQLITE_NOTADB:
    case SQLITE_CORRUPT:
    case SQLITE_ERROR:  // The table is not as this version left it.
      throw BankFault(cat("it is damaged ({}); the next write will start a new one", cause), true);
    case SQLITE_FULL:
    case SQLITE_IOERR:
      throw BankFault(cat("{}; check that its disk has room", cause));
    case SQLITE_BUSY:
      throw BankFault("another process keeps it locked; try again when that has ended");
    default:
      throw BankFault(cat("{}; check its permissions, or name another bank", cause));
  }
}

// Runs `sql`, and calls `on_row` for each row of its result.
void query(sqlite3* database, const std::string& sql, std::span<const std::string> arguments = {},
           const std::function<void(sqlite3_stmt*)>& on_row = {}) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(database, sql.c_str(), -1, &statement, nullptr) != SQLITE_OK)
    throw_fault(database);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  int index = 0;
  for (const std::string& text : arguments) {
    if (sqlite3_bind_text64(statement, ++index, text.data(), text.size(), SQLITE_STATIC,
                            SQLITE_UTF8) != SQLITE_OK)
      throw_fault(database);
  }
  int status = SQLITE_ROW;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
    if (on_row) on_row(statement);
  }
  if (status != SQLITE_DONE) throw_fault(database);
}

// The pieces of `text` that each end with `mark`.
std::vector<std::string_view> pieces(std::string_view text, char mark) {
  std::vector<std::string_view> all;
  for (size_t end = 0; (end = text.find(mark)) != std::string_view::npos;
       text.remove_prefix(end + 1)) {
    all.push_back(text.substr(0, end));
  }
  return all;
}

template <class T>
T number(std::string_view text) {
  T value = 0;
  std::from_chars(text.begin(), text.end(), value);
  return value;
}

std::string encode(const Params& params) {
  std::string text;
  for (const auto& [name, value] : params) text += cat("{}={};", name, value);
  return text;
}

Params decode_params(std::string_view text) {
  Params params;
  for (const std::string_view setting : pieces(text, ';')) {
    const size_t equals = setting.find('=');
    params.emplace(setting.substr(0, equals), number<int>(setting.substr(equals + 1)));
  }
  return params;
}

std::string checksum_of(const Cells& cells) {
  return cat("{:016x}", checksum(join(std::span(cells).first(cells.size() - 1), "\n")));
}

Cells encode(const BankEntry& entry) {
  const Question& question = entry.question;
  std::string shapes;
  for (const Shape& shape : question.shapes) {
    for (const int64_t size : shape) shapes += cat("{},", size);
    shapes += ';';
  }
  std::string tried;
  for (const std::string& candidate : entry.tried) tried += candidate + ';';
  const auto text = [](auto value) { return cat("{}", value); };
  Cells cells = {question.work,
                 text(question.threads),
                 shapes,
                 question.field,
                 entry.choice,
                 encode(entry.packing),
                 encode(entry.params),
                 text(entry.seconds_before),
                 text(entry.seconds_after),
                 tried,
                 text(entry.effort),
                 entry.exhausted ? "1" : "0",
                 text(entry.saved_at)};
  cells.back() = checksum_of(cells);
  return cells;
}

std::optional<BankEntry> decode(const Cells& cells, Stage stage) {
  const auto& [work, threads, shapes, field, choice, packing, params, before, after, tried, effort,
               exhausted, saved_at, sum] = cells;
  if (sum != checksum_of(cells)) return std::nullopt;
  BankEntry entry = {.question = {stage, number<int>(threads), work, {}, field},
                     .choice = choice,
                     .packing = decode_params(packing),
                     .params = decode_params(params),
                     .seconds_before = number<double>(before),
                     .seconds_after = number<double>(after),
                     .effort = number<double>(effort),
                     .exhausted = exhausted == "1",
                     .saved_at = number<int64_t>(saved_at)};
  for (const std::string_view sizes : pieces(shapes, ';')) {
    Shape& shape = entry.question.shapes.emplace_back();
    for (const std::string_view size : pieces(sizes, ',')) shape.push_back(number<int64_t>(size));
  }
  for (const std::string_view candidate : pieces(tried, ';')) entry.tried.emplace(candidate);
  return entry;
}

void select(sqlite3* database, Stage stage, std::string_view clause,
            std::span<const std::string> arguments, const BankFile::Visitor& visitor) {
  const auto on_row = [&](sqlite3_stmt* row) {
    Cells cells;
    for (int i = 0; i < std::ssize(cells); ++i) {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(row, i + 1));
      if (text) cells[i].assign(text, sqlite3_column_bytes(row, i + 1));
    }
    visitor({sqlite3_column_int64(row, 0), decode(cells, stage)});
  };
  query(database, cat("SELECT rowid, {} FROM entries {}", kColumns, clause), arguments, on_row);
}

}  // namespace

BankFile::BankFile(const std::string& path, Stage stage, Access access)
    : database_(nullptr, sqlite3_close), stage_(stage) {
  // Even a reader asks to write, so that it can roll back what a killed writer left half done.
  // SQLite settles for reading if that is all it may do.
  const bool writes = access != Access::kRead;
  sqlite3* database = nullptr;
  const int status = sqlite3_open_v2(
      path.c_str(), &database, SQLITE_OPEN_READWRITE | (writes ? SQLITE_OPEN_CREATE : 0), nullptr);
  database_.reset(database);
  if (status != SQLITE_OK) throw_fault(database);
  sqlite3_busy_timeout(database, kLockWaitMs);
  // Banks are passed around, and nothing in one is ours to run.
  sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);

  if (access == Access::kWriteUnsynced) query(database, "PRAGMA synchronous = OFF");
  query(database, writes ? "BEGIN IMMEDIATE" : "BEGIN");
  check_format(writes);
}

void BankFile::check_format(bool writable) {
  const auto ask = [&](const std::string& sql) {
    int answer = 0;
    query(database_.get(), sql, {},
          [&](sqlite3_stmt* row) { answer = sqlite3_column_int(row, 0); });
    return answer;
  };
  const int application = ask("PRAGMA application_id");
  const int version = ask("PRAGMA user_version");
  if (application == 0 && ask("SELECT count(*) FROM sqlite_master") == 0) {
    blank_ = !writable;
    if (blank_) return;
    query(database_.get(), cat("PRAGMA application_id = {}", kApplicationId));
    query(database_.get(), cat("PRAGMA user_version = {}", kFormatVersion));
    query(database_.get(), std::string(kSchema));
  } else if (application != kApplicationId) {
    throw BankFault("it is another program's database; move it away, or name another bank");
  } else if (version > kFormatVersion) {
    throw BankFault(
        cat("a newer Burnish wrote it, in format {}; upgrade, or name another bank", version));
  }
}

void BankFile::for_each(const Visitor& visitor) {
  if (!blank_) select(database_.get(), stage_, "ORDER BY rowid", {}, visitor);
}

void BankFile::for_each(int threads, std::string_view work, const Visitor& visitor) {
  const std::string arguments[] = {std::string(work), std::to_string(threads)};
  if (!blank_)
    select(database_.get(), stage_, "WHERE work = ? AND threads = ?", arguments, visitor);
}

void BankFile::for_each(const Question& question, const Visitor& visitor) {
  const Cells cells = encode(BankEntry{question});
  if (blank_) return;
  select(database_.get(), stage_, "WHERE work = ? AND threads = ? AND shapes = ? AND field = ?",
         std::span(cells).first(4), visitor);
}

void BankFile::put(const BankEntry& entry) {
  const Cells cells = encode(entry);
  const std::vector<std::string_view> marks(cells.size(), "?");
  query(database_.get(), cat("REPLACE INTO entries ({}) VALUES ({})", kColumns, join(marks, ",")),
        cells);
}

void BankFile::erase(int64_t id) {
  query(database_.get(), cat("DELETE FROM entries WHERE rowid = {}", id));
}

void BankFile::commit() { query(database_.get(), "COMMIT"); }

}  // namespace burnish
