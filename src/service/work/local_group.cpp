#include "service/work/local_group.h"

#include <chrono>

#include "service/support/instance_types.h"

namespace burnish::service {

LocalGroup::LocalGroup(Home& home, Tasks& tasks, const Engines& engines, Site site)
    : Group(kName),
      home_(home),
      tasks_(tasks),
      engines_(engines),
      site_(std::move(site)),
      rounds_([this](const std::stop_token& stop) { run_queue(stop); }) {}

std::vector<std::string> LocalGroup::instance_types() const { return own_instance_types(); }

void LocalGroup::halt(const Attempt& attempt) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::seconds(5), [&] { return running_ != attempt.secret; });
}

void LocalGroup::run_queue(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const std::optional<Attempt> next = tasks_.next(name);
    if (!next) return;
    const Attempt& attempt = *next;
    set_running(attempt.secret);
    try {
      if (tasks_.begin(attempt)) run(attempt, stop);
    } catch (const Abandoned&) {
      // It was stopped, or else the server is ending.
    } catch (const std::exception& error) {
      tasks_.fail(attempt, as_refusal(error).what());
    }
    if (!tasks_.is_current(attempt)) discard(tasks_.work_folder(attempt));
    set_running("");
  }
}

void LocalGroup::run(const Attempt& attempt, const std::stop_token& stop) {
  if (const std::string& own = own_type_like(attempt.instance_type); attempt.instance_type != own) {
    fail("this machine is now of the instance type {}; re-accelerate the task", own);
  }
  check_inputs(attempt.job, home_.places());
  Site site = site_;
  site.engine = engines_.named(attempt.job.engine).path;
  const Watcher watcher = {
      [&](std::string_view line) { tasks_.log(attempt, line); },
      [&](int percent, std::string_view phase) { tasks_.advance(attempt, percent, phase); },
      [&] { return !stop.stop_requested() && tasks_.is_current(attempt); }};
  tasks_.complete(attempt, run_job(attempt.job, site, tasks_.work_folder(attempt), watcher));
}

void LocalGroup::set_running(const std::string& secret) {
  const std::scoped_lock lock(mutex_);
  running_ = secret;
  changed_.notify_all();
}

}  // namespace burnish::service
