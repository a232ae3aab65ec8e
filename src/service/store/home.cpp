#include "service/store/home.h"

#include <fcntl.h>
#include <sys/file.h>

#include <nlohmann/json.hpp>

#include "service/support/ids.h"
#include "service/support/text.h"

namespace burnish::service {
namespace {

// Each takes the database from one version to the next. One that has been released never changes.
constexpr std::string_view kVersion1 = R"(
  CREATE TABLE entries (
    serial INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, name TEXT NOT NULL,
    version TEXT NOT NULL, source TEXT, path TEXT, uploaded BOOLEAN, format TEXT, files JSON_TEXT,
    bytes INTEGER, created TEXT, UNIQUE (kind, name, version));
  CREATE TABLE tasks (
    serial INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, status TEXT NOT NULL,
    resource_group TEXT, instance_type TEXT, tags JSON_TEXT, model JSON_TEXT, level TEXT,
    progress INTEGER, phase TEXT, speedup REAL, attempt INTEGER, secret TEXT, created TEXT,
    started TEXT, finished TEXT, error TEXT, entries JSON_TEXT, settings JSON_TEXT, job JSON_TEXT);
  CREATE INDEX tasks_by_status ON tasks (status, resource_group);
  CREATE TABLE saved_models (
    serial INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, task TEXT NOT NULL UNIQUE,
    is_whole BOOLEAN NOT NULL, name TEXT, model JSON_TEXT, path TEXT, file TEXT, bytes INTEGER,
    level TEXT, instance_type TEXT, engine_version TEXT, speedup REAL, created TEXT,
    settings JSON_TEXT);
  CREATE TABLE services (
    name TEXT PRIMARY KEY, version INTEGER NOT NULL, saved_model TEXT NOT NULL, threads INTEGER,
    deployed TEXT);
)";

constexpr const char* kReserved[] = {"service.db",     "service.db-wal",
                                     "service.db-shm", "service.db-journal",
                                     "token",          "lock",
                                     "uploads",        "tasks",
                                     "bank",           "tmp"};

fs::path make_home(const fs::path& folder) {
  if (folder.empty()) fail("--home is empty; name a folder");
  fs::create_directories(folder);
  // Its tmp, tasks and uploads would be cleared of what the service does not know.
  const bool is_new = !fs::exists(folder / "service.db");
  for (const char* name : kReserved) {
    const fs::path path = folder / name;
    if (is_new && fs::exists(path) && !fs::is_empty(path) && path.filename() != "bank") {
      fail("{} is not a service's home, but has a '{}' of its own; name another folder",
           folder.string(), name);
    }
  }
  return fs::canonical(folder);
}

std::vector<fs::path> real_roots(const std::vector<std::string>& roots) {
  std::vector<fs::path> real;
  for (const std::string& root : roots) {
    if (!fs::is_directory(root)) fail("--root {}: is not a folder", root);
    real.push_back(fs::canonical(root));
  }
  return real;
}

Descriptor lock_home(const fs::path& folder) {
  Descriptor lock = open_file(folder / "lock", O_RDWR | O_CREAT);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    fail("{} is the home of a server that is running; stop it first", folder.string());
  }
  return lock;
}

Places places_of(const fs::path& home, std::vector<fs::path> roots) {
  roots.push_back(home);
  std::vector<fs::path> reserved;
  for (const char* name : kReserved) reserved.push_back(home / name);
  return {std::move(roots), std::move(reserved)};
}

}  // namespace

Home::Home(const fs::path& folder, const std::vector<std::string>& roots)
    : folder_(make_home(folder)),
      roots_(real_roots(roots)),
      lock_(lock_home(folder_)),
      places_(places_of(folder_, roots_)),
      database_(folder_ / "service.db", {kVersion1}) {
  discard(temporary());
  for (const fs::path& part : {uploads(), tasks(), output(), temporary()}) {
    fs::create_directories(part);
  }
  sync_path(folder_);
}

std::string Home::token() const {
  const fs::path path = folder_ / "token";
  std::string token = fs::exists(path) ? std::string(trimmed(read_file(path))) : "";
  if (token.empty()) {
    token = new_secret();
    write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC, 0600), token + "\n", path);
  }
  return token;
}

void Home::sweep(const fs::path& parent, std::string_view table) {
  const std::string sql = cat("SELECT 1 FROM {} WHERE id = ?", table);
  for (const fs::directory_entry& entry : fs::directory_iterator(parent)) {
    if (database_.value(sql, {entry.path().filename().string()}).is_null()) discard(entry);
  }
}

}  // namespace burnish::service
