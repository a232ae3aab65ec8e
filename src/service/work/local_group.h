// This machine as a resource group. It runs one task at a time, since two would time each other.
#pragma once

#include "service/work/engines.h"
#include "service/work/group.h"
#include "service/work/run.h"

namespace burnish::service {

class LocalGroup : public Group {
 public:
  static constexpr const char* kName = "local";

  // A task that is running when the group ends is killed, and resumes with the next one.
  LocalGroup(Home& home, Tasks& tasks, const Engines& engines, Site site);

  std::string_view kind() const override { return "local"; }
  std::vector<std::string> instance_types() const override;
  void wake() override { rounds_.wake(); }
  // Returns once the process has gone.
  void halt(const Attempt& attempt) override;
  void close() override { rounds_.stop(); }

 private:
  void run_queue(const std::stop_token& stop);
  void run(const Attempt& attempt, const std::stop_token& stop);
  void set_running(const std::string& secret);

  Home& home_;
  Tasks& tasks_;
  const Engines& engines_;
  Site site_;
  std::mutex mutex_;
  std::condition_variable changed_;
  // The attempt that has a process, by its secret.
  std::string running_;
  Rounds rounds_;
};

}  // namespace burnish::service
