#include "service/store/tasks.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "optimize/words.h"
#include "service/support/ids.h"
#include "service/support/json.h"

namespace burnish::service {
namespace {

constexpr std::string_view kStatuses[] = {"queued",    "starting", "accelerating",
                                          "completed", "failed",   "stopped"};
constexpr std::string_view kUnfinished = "status IN ('queued', 'starting', 'accelerating')";
constexpr std::string_view kSelectSummary =
    "SELECT id, name, tags, status, progress, phase, speedup, error, model, level, resource_group,"
    " instance_type, attempt, created, started, finished,"
    " (SELECT id FROM saved_models WHERE task = tasks.id AND is_whole) AS optimized_model "
    "FROM tasks";
constexpr std::string_view kSelectAttempt =
    "SELECT id, attempt, resource_group, instance_type, status, secret, job FROM tasks";
constexpr off_t kMaxLogBytes = 1 << 22;
constexpr size_t kMaxReasonBytes = 4000;
constexpr int kMaxListedTags = 1000;

Attempt attempt_of(const Json& row) {
  return {row["id"],
          row["attempt"],
          row["resource_group"],
          row["instance_type"],
          row["status"] != "queued",
          row["secret"],
          row["job"].get<Job>()};
}

Json fresh_attempt(int64_t number) {
  return {
      {"attempt", number}, {"secret", new_secret()}, {"status", "queued"}, {"progress", 0},
      {"phase", ""},       {"error", nullptr},       {"started", nullptr}, {"finished", nullptr}};
}

}  // namespace

Tasks::Tasks(Home& home) : home_(home), database_(home.database()) {
  home_.sweep(home_.tasks(), "tasks");
}

Json Tasks::create(const Json& plans) {
  Json created = Json::array();
  database_.transaction([&] {
    for (Json row : plans) {
      const std::string id = new_id();
      row.update(fresh_attempt(1));
      row.update({{"id", id}, {"created", time_now()}});
      fs::create_directory(home_.tasks() / id);
      database_.insert("tasks", row);
      created.push_back(summary(id));
    }
    sync_path(home_.tasks());
  });
  return created;
}

Json Tasks::list(const TaskFilter& filter) {
  if (filter.status && std::ranges::count(kStatuses, *filter.status) == 0) {
    blaming("status", [] { burnish::fail("must be one of {}", join(kStatuses, ", ")); });
  }
  constexpr std::string_view kMatches =
      "(?1 = '' OR id = ?1 OR instr(lower(name), ?1) OR instr(lower(model ->> 'name'), ?1)) AND "
      "(?2 = '' OR ?2 IN (SELECT value FROM json_each(tags))) AND (?3 = '' OR status = ?3)";
  const std::string search = lowercase(filter.search.value_or(""));
  const std::string tag = filter.tag.value_or("");
  const std::string status = filter.status.value_or("");
  const Json page = database_.rows(
      cat("{} WHERE {} ORDER BY serial DESC LIMIT ?4 OFFSET ?5", kSelectSummary, kMatches),
      {search, tag, status, filter.page_size, (filter.page - 1) * filter.page_size});
  const Json total =
      database_.value(cat("SELECT count(*) FROM tasks WHERE {}", kMatches), {search, tag, status});
  return {
      {"tasks", page}, {"total", total}, {"page", filter.page}, {"page_size", filter.page_size}};
}

Json Tasks::tags() {
  Json tags = Json::array();
  const char* sql = "SELECT DISTINCT value FROM tasks, json_each(tags) ORDER BY value LIMIT ?";
  for (const Json& row : database_.rows(sql, {kMaxListedTags})) tags.push_back(row["value"]);
  return tags;
}

Json Tasks::show(const std::string& id) {
  Json task = summary(id);
  task["settings"] = database_.value("SELECT settings FROM tasks WHERE id = ?", {id});
  task["settings"]["tags"] = task["tags"];
  const fs::path report = result_folder(id) / kJsonReport;
  const bool has_report = task["status"] == "completed" && fs::exists(report);
  task["report"] = has_report ? parse_json(read_file(report)) : Json();
  return task;
}

void Tasks::set_tags(const std::string& id, const Json& tags) {
  summary(id);
  database_.update("tasks", id, {{"tags", tags}});
}

Attempt Tasks::stop(const std::string& id) {
  Attempt attempt;
  database_.transaction([&] {
    expect_status(id, {"queued", "starting", "accelerating"}, "stopped");
    attempt = latest(id);
    change(attempt, {{"status", "stopped"}, {"finished", time_now()}});
  });
  log(attempt, "Stopped.");
  return attempt;
}

void Tasks::restart(const std::string& id, Json plan) {
  database_.transaction([&] {
    expect_status(id, {"failed", "stopped"}, "re-accelerated");
    plan.update(fresh_attempt(latest(id).number + 1));
    database_.update("tasks", id, plan);
  });
}

void Tasks::remove(const std::string& id) {
  database_.transaction([&] {
    expect_status(id, {"queued", "completed", "failed", "stopped"}, "deleted");
    database_.change("DELETE FROM tasks WHERE id = ?", {id});
  });
  discard(home_.tasks() / id);
}

std::string Tasks::read_log(const std::string& id, uint64_t offset) {
  summary(id);
  return fs::exists(log_path(id)) ? read_file(log_path(id), offset) : "";
}

Attempt Tasks::completed(const std::string& id) {
  expect_status(id, {"completed"}, "saved or reported on");
  return latest(id);
}

std::map<std::string, int64_t> Tasks::count_by_status() {
  std::map<std::string, int64_t> counts;
  for (const std::string_view status : kStatuses) {
    counts.emplace(status,
                   database_.value("SELECT count(*) FROM tasks WHERE status = ?", {status}));
  }
  return counts;
}

std::optional<Attempt> Tasks::next(const std::string& group) {
  for (const char* statuses : {"'starting', 'accelerating'", "'queued'"}) {
    const Json row =
        database_.row(cat("{} WHERE status IN ({}) AND resource_group = ? ORDER BY serial LIMIT 1",
                          kSelectAttempt, statuses),
                      {group});
    if (!row.is_null()) return attempt_of(row);
  }
  return std::nullopt;
}

std::vector<Attempt> Tasks::unfinished(const std::string& group, int most) {
  const std::string sql =
      cat("{} WHERE serial IN (SELECT serial FROM ("
          " SELECT serial, row_number() OVER ("
          "  PARTITION BY instance_type ORDER BY status = 'queued', serial) AS place"
          " FROM tasks WHERE {} AND resource_group = ?) WHERE place <= ?) ORDER BY serial",
          kSelectAttempt, kUnfinished);
  std::vector<Attempt> attempts;
  for (const Json& row : database_.rows(sql, {group, most})) attempts.push_back(attempt_of(row));
  return attempts;
}

std::optional<Attempt> Tasks::unfinished(const std::string& id) {
  const Json row = database_.row(cat("{} WHERE id = ? AND {}", kSelectAttempt, kUnfinished), {id});
  return row.is_null() ? std::nullopt : std::optional(attempt_of(row));
}

bool Tasks::is_current(const Attempt& attempt) {
  const std::string sql = cat("SELECT attempt FROM tasks WHERE id = ? AND {}", kUnfinished);
  return database_.value(sql, {attempt.task}) == attempt.number;
}

bool Tasks::begin(const Attempt& attempt) {
  if (!change(attempt, {{"status", "starting"}, {"started", time_now()}})) return false;
  log(attempt, cat("Attempt {} {} on {}, in the group {}.", attempt.number,
                   attempt.has_begun ? "resumes" : "starts", attempt.instance_type, attempt.group));
  return true;
}

void Tasks::advance(const Attempt& attempt, int percent, std::string_view phase) {
  // Only a result that is safely stored makes it 100.
  change(attempt, {{"status", "accelerating"},
                   {"progress", std::clamp(percent, 0, 99)},
                   {"phase", visible(phase.substr(0, kMaxNameLength))}});
}

// A log that cannot be written is no reason to fail a task.
void Tasks::log(const Attempt& attempt, std::string_view line) try {
  const fs::path path = log_path(attempt.task);
  const Descriptor file = open_file(path, O_WRONLY | O_CREAT | O_APPEND);
  if (lseek(file.get(), 0, SEEK_END) > kMaxLogBytes) return;
  write_all(file, cat("{} {}\n", time_now(), visible_lines(line)), path);
} catch (const fs::filesystem_error&) {
}

void Tasks::complete(const Attempt& attempt, const fs::path& result) {
  for (const char* name : {attempt.job.result.c_str(), kJsonReport, kHtmlReport}) {
    if (!fs::exists(result / name)) burnish::fail("the engine ended without writing {}", name);
  }
  const Json report = parse_json(read_file(result / kJsonReport));
  const std::string stated = field(
      report, "overall", [](const Json& overall) { return field(overall, "speedup", as_text); });
  const double speedup = std::strtod(stated.c_str(), nullptr);

  sync_tree(result);
  database_.transaction([&] {
    if (!is_current(attempt)) return;
    const fs::path kept = result_folder(attempt.task);
    discard(kept);
    fs::rename(result, kept);
    sync_path(kept.parent_path());
    log(attempt, "Completed.");
    change(attempt, {{"status", "completed"},
                     {"progress", 100},
                     {"phase", ""},
                     {"speedup", speedup > 0 ? Json(speedup) : Json()},
                     {"finished", time_now()}});
  });
}

void Tasks::fail(const Attempt& attempt, std::string_view reason) {
  const std::string error = visible_lines(reason.substr(0, kMaxReasonBytes));
  if (!is_current(attempt)) return;
  log(attempt, "Failed: " + error);
  change(attempt, {{"status", "failed"}, {"error", error}, {"finished", time_now()}});
}

void Tasks::retry(const Attempt& attempt, std::string_view reason) {
  if (change(attempt, fresh_attempt(attempt.number + 1))) log(attempt, reason);
}

void Tasks::fail_outside(const std::vector<std::string>& groups) {
  database_.change(
      cat("UPDATE tasks SET status = 'failed', finished = ?, error = 'the resource group ' || "
          "resource_group || ' is gone; re-accelerate the task in another' "
          "WHERE {} AND resource_group NOT IN (SELECT value FROM json_each(?))",
          kUnfinished),
      {time_now(), groups});
}

fs::path Tasks::work_folder(const Attempt& attempt) const {
  return home_.tasks() / attempt.task / cat("attempt-{}", attempt.number);
}

Json Tasks::summary(const std::string& id) {
  Json task = database_.row(cat("{} WHERE id = ?", kSelectSummary), {id});
  if (task.is_null()) refuse(kNotFound, "no task has the id '{}'", id);
  return task;
}

Attempt Tasks::latest(const std::string& id) {
  const Json row = database_.row(cat("{} WHERE id = ?", kSelectAttempt), {id});
  if (row.is_null()) refuse(kNotFound, "no task has the id '{}'", id);
  return attempt_of(row);
}

void Tasks::expect_status(const std::string& id, const std::vector<std::string_view>& allowed,
                          std::string_view action) {
  const std::string status = summary(id)["status"];
  if (std::ranges::count(allowed, status) > 0) return;
  refuse(kConflict, "the task is {}, and only one that is {} can be {}", status,
         join(allowed, " or "), action);
}

bool Tasks::change(const Attempt& attempt, const Json& columns) {
  bool is_changed = false;
  database_.transaction([&] {
    is_changed = is_current(attempt);
    if (is_changed) database_.update("tasks", attempt.task, columns);
  });
  return is_changed;
}

}  // namespace burnish::service
