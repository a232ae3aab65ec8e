#include "service/work/group.h"

#include <chrono>
#include <utility>

namespace burnish::service {

void check_inputs(const Job& job, const Places& places) {
  for (const std::string& path : {job.folder, job.test_data, job.calib_data}) {
    if (!path.empty()) places.check(path);
  }
}

Rounds::Rounds(std::function<void(const std::stop_token&)> round)
    : thread_([this, round = std::move(round)](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          try {
            round(stop);
          } catch (const std::exception&) {
            // Such as a full disk or a cluster that is down, which may mend.
          }
          std::unique_lock lock(mutex_);
          woken_.wait_for(lock, stop, std::chrono::seconds(1), [this] { return is_woken_; });
          is_woken_ = false;
        }
      }) {}

void Rounds::wake() {
  const std::scoped_lock lock(mutex_);
  is_woken_ = true;
  woken_.notify_one();
}

}  // namespace burnish::service
