// A resource group: machines that run the tasks which name it. The database is the queue, so a
// group that starts finds its work there, interrupted tasks included.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "service/store/tasks.h"

namespace burnish::service {

class Group {
 public:
  explicit Group(std::string name) : name(std::move(name)) {}
  virtual ~Group() = default;

  virtual std::string_view kind() const = 0;
  // Throws if the group cannot be reached.
  virtual std::vector<std::string> instance_types() const = 0;
  // There is a new task.
  virtual void wake() = 0;
  // The attempt has been marked as stopped.
  virtual void halt(const Attempt& attempt) = 0;
  // The server is ending. Its tasks stay as they are, for the next one.
  virtual void close() = 0;

  const std::string name;
};

// The first is the default.
using Groups = std::vector<std::unique_ptr<Group>>;

// Refuses files that a link has led out of bounds since the task was created.
void check_inputs(const Job& job, const Places& places);

// Calls `round` on a thread of its own: when woken, and at least once a second. If a round throws,
// the next one tries again.
class Rounds {
 public:
  explicit Rounds(std::function<void(const std::stop_token&)> round);

  void wake();
  void stop() { thread_.request_stop(); }

 private:
  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool is_woken_ = false;
  std::jthread thread_;
};

}  // namespace burnish::service
