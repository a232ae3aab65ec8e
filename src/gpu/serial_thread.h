#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace burnish::gpu {

// A thread that makes its callers' calls, one at a time.
class SerialThread {
 public:
  SerialThread();

  // Waits for the work, and throws what it throws.
  void call(const std::function<void()>& work);

 private:
  void serve(const std::stop_token& stop);

  std::mutex turn_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  const std::function<void()>* work_ = nullptr;
  std::exception_ptr error_;
  std::jthread thread_;
};

}  // namespace burnish::gpu
