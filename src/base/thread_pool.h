// The threads that kernels share. A caller works on its own job, takes on whichever workers are
// idle, and never waits for one that has not started.
#pragma once

#include <cstdint>
#include <memory>

namespace burnish {

// The most threads that one job can use.
constexpr int kMaxThreads = 256;

class ThreadPool {
 public:
  using Task = void (*)(const void* context, int64_t index, int thread);

  // The process's pool, with a worker for each usable core but one. A forked child gets its own.
  static ThreadPool& shared();

  explicit ThreadPool(int workers);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // Runs `task` for each index in [0, count). See parallel_for.
  void run(int64_t count, int threads, Task task, const void* context);

 private:
  struct Job;
  class Worker;

  int size_;
  std::unique_ptr<Worker[]> workers_;
};

// Calls body(index, thread) for each index in [0, count), on up to `threads` threads. `thread` is
// below `threads` and unique among concurrent calls: it picks scratch memory, and must not affect
// results. Each thread starts on its own run of neighbouring indices and then helps the others.
// The body must not throw.
template <class Body>
void parallel_for(int64_t count, int threads, const Body& body) {
  if (count <= 1 || threads <= 1) {
    for (int64_t index = 0; index < count; ++index) body(index, 0);
    return;
  }
  const auto task = [](const void* context, int64_t index, int thread) {
    (*static_cast<const Body*>(context))(index, thread);
  };
  ThreadPool::shared().run(count, threads, task, &body);
}

// The most threads that any job of this thread has been offered to since the last call.
int take_widest_team();

// Treats denormal floats as zero on this thread while it lives: they cost a hundred cycles each.
class FlushDenormals {
 public:
  FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  uint64_t saved_;
};

}  // namespace burnish
