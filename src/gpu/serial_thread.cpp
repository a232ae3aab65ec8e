#include "gpu/serial_thread.h"

#include <utility>

namespace burnish::gpu {

SerialThread::SerialThread() : thread_([this](const std::stop_token& stop) { serve(stop); }) {}

void SerialThread::call(const std::function<void()>& work) {
  const std::scoped_lock turn(turn_);
  std::unique_lock lock(mutex_);
  work_ = &work;
  changed_.notify_all();
  changed_.wait(lock, [this] { return !work_; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void SerialThread::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return work_ != nullptr; })) {
    try {
      (*work_)();
    } catch (...) {
      error_ = std::current_exception();
    }
    work_ = nullptr;
    changed_.notify_all();
  }
}

}  // namespace burnish::gpu
