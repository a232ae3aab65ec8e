// The tasks, and every change of their status:
//
//   queued -> starting -> accelerating -> completed
//      \----------\------------\--------> failed or stopped -> queued, as a new attempt
//
// A task is a JSON object, as openapi.json describes it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "service/store/home.h"
#include "service/store/job.h"

namespace burnish::service {

// One go at a task. What is reported of it counts only while it is the task's latest and has not
// ended, so a runner that is late to hear of a stop can do no harm.
struct Attempt {
  std::string task;
  int64_t number = 0;
  std::string group;
  std::string instance_type;
  bool has_begun = false;
  // The token of the worker that runs it.
  std::string secret;
  Job job;
};

struct TaskFilter {
  std::optional<std::string> search;
  std::optional<std::string> tag;
  std::optional<std::string> status;
  int64_t page = 1;
  int64_t page_size = 0;
};

class Tasks {
 public:
  explicit Tasks(Home& home);

  // For users. Each refuses an unknown id with 404, and the wrong status with 409. A plan holds the
  // columns that the Planner fills.
  Json create(const Json& plans);
  Json list(const TaskFilter& filter);
  Json tags();
  Json show(const std::string& id);
  void set_tags(const std::string& id, const Json& tags);
  Attempt stop(const std::string& id);
  void restart(const std::string& id, Json plan);
  void remove(const std::string& id);
  std::string read_log(const std::string& id, uint64_t offset);
  Attempt completed(const std::string& id);
  std::map<std::string, int64_t> count_by_status();

  // For runners.
  // The oldest that has begun, or else the oldest that waits. It costs the same however many wait.
  std::optional<Attempt> next(const std::string& group);
  // The oldest of each instance type that have not ended, `most` at most, in order.
  std::vector<Attempt> unfinished(const std::string& group, int most);
  std::optional<Attempt> unfinished(const std::string& id);
  bool is_current(const Attempt& attempt);
  // False if it is no longer wanted.
  bool begin(const Attempt& attempt);
  void advance(const Attempt& attempt, int percent, std::string_view phase);
  void log(const Attempt& attempt, std::string_view line);
  // Takes away the folder, which has the offline model and the reports.
  void complete(const Attempt& attempt, const fs::path& result);
  void fail(const Attempt& attempt, std::string_view reason);
  void retry(const Attempt& attempt, std::string_view reason);
  // Fails those that no runner will ever take.
  void fail_outside(const std::vector<std::string>& groups);

  // It outlives the server, so that the attempt can resume.
  fs::path work_folder(const Attempt& attempt) const;
  fs::path result_folder(const std::string& id) const { return home_.tasks() / id / "result"; }

 private:
  Json summary(const std::string& id);
  Attempt latest(const std::string& id);
  void expect_status(const std::string& id, const std::vector<std::string_view>& allowed,
                     std::string_view action);
  bool change(const Attempt& attempt, const Json& columns);
  fs::path log_path(const std::string& id) const { return home_.tasks() / id / "log.txt"; }

  Home& home_;
  Database& database_;
};

}  // namespace burnish::service
