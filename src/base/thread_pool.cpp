#include "base/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

#include "base/cpu.h"
#include "base/math.h"
#include "base/memory.h"
#include "base/timer.h"

namespace burnish {
namespace {

#if defined(__x86_64__)
constexpr uint64_t kFlushingMode = 0x9fc0;  // Exceptions masked, round to nearest, FTZ and DAZ.
uint64_t float_mode() { return __builtin_ia32_stmxcsr(); }
void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(mode); }
void relax() { __builtin_ia32_pause(); }
#else
constexpr uint64_t kFlushingMode = 1 << 24;
uint64_t float_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
void relax() { asm volatile("yield"); }
#endif

// Longer than the gaps within a run and between back-to-back runs; waking costs about 50 µs.
constexpr double kSpinSeconds = 500e-6;
constexpr double kYieldAfterSeconds = 30e-6;

// Spins until `ready`, and says whether that came before it was time to stop.
template <class Ready>
bool spin_until(const Ready& ready) {
  const Timer timer;
  do {
    for (int i = 0; i < 64; ++i) {
      if (ready()) return true;
      relax();
    }
    // The thread that we wait for may be queued on this very core.
    if (timer.seconds() > kYieldAfterSeconds) std::this_thread::yield();
  } while (timer.seconds() < kSpinSeconds);
  return false;
}

// The scheduler likes to wake a thread on its waker's core, and takes milliseconds to part the two.
// Leaving that core out of the mask for a moment moves this thread at once, and pins nothing.
void leave_core(int core) {
  cpu_set_t allowed;
  if (core < 0 || sched_getcpu() != core || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

std::atomic<ThreadPool*> shared_pool;
thread_local int widest_team = 1;

}  // namespace

int take_widest_team() { return std::exchange(widest_team, 1); }

FlushDenormals::FlushDenormals() : saved_(float_mode()) { set_float_mode(kFlushingMode); }
FlushDenormals::~FlushDenormals() { set_float_mode(saved_); }

// Lives on the caller's stack.
struct ThreadPool::Job {
  struct alignas(kAlignment) Queue {
    int64_t next;  // Plain, so that the many unused queues cost nothing to construct.
    int64_t end;
  };

  Job(int64_t count, int threads, Task task, const void* context)
      : task(task), context(context), threads(threads) {
    for (int i = 0; i < threads; ++i) {
      const Range range = share(count, threads, i);
      queues[i] = {range.begin, range.end};
    }
  }

  void work(int thread) {
    for (int i = 0; i < threads; ++i) {
      Queue& queue = queues[(thread + i) % threads];
      const std::atomic_ref next(queue.next);
      while (next.load(std::memory_order_relaxed) < queue.end) {
        const int64_t index = next.fetch_add(1, std::memory_order_relaxed);
        if (index < queue.end) task(context, index, thread);
      }
    }
  }

  Task task;
  const void* context;
  int threads;
  std::array<Queue, kMaxThreads> queues;
};

class alignas(kAlignment) ThreadPool::Worker {
 public:
  Worker() {
    // Signals belong to the application's threads. A new thread inherits this mask.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
      thread_ = std::thread([this] { serve(); });
    } catch (const std::system_error&) {
      claimed_ = true;  // The system allows no more threads, so callers do without this one.
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    publish(kStop);
    if (thread_.joinable()) thread_.join();
  }

  // Fails if another caller has this worker. Success must be followed by dismiss().
  bool offer(Job& job, int thread) {
    if (claimed_.exchange(true, std::memory_order_acquire)) return false;
    job_ = &job;
    seat_ = thread;
    callers_core_.store(sched_getcpu(), std::memory_order_relaxed);
    publish(kOffered);
    return true;
  }

  // Withdraws the offer or, if it was taken, waits for the task in hand.
  void dismiss() {
    uint32_t offered = kOffered;
    if (!state_.compare_exchange_strong(offered, kIdle)) {
      while (!spin_until([&] { return state_.load() == kIdle; })) std::this_thread::yield();
    }
    claimed_.store(false, std::memory_order_release);
  }

 private:
  enum State : uint32_t { kIdle, kOffered, kWorking, kStop };

  void publish(State state) {
    state_.store(state);
    if (asleep_.load()) syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
  }

  void serve() {
    pthread_setname_np(pthread_self(), "burnish");
    const FlushDenormals mode;
    for (;;) {
      if (!spin_until([&] { return state_.load() != kIdle; })) {
        asleep_.store(true);
        syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, kIdle, nullptr, nullptr, 0);
        asleep_.store(false);
      }
      leave_core(callers_core_.load(std::memory_order_relaxed));
      uint32_t seen = kOffered;
      if (state_.compare_exchange_strong(seen, kWorking)) {
        job_->work(seat_);
        state_.store(kIdle);
      } else if (seen == kStop) {
        return;
      }
    }
  }

  std::atomic<uint32_t> state_ = kIdle;
  std::atomic<bool> claimed_ = false;
  std::atomic<bool> asleep_ = false;
  std::atomic<int> callers_core_ = -1;
  Job* job_ = nullptr;
  int seat_ = 0;
  std::thread thread_;
};

ThreadPool& ThreadPool::shared() {
  // Never destroyed: a model may still be running while the process exits.
  ThreadPool* pool = shared_pool.load(std::memory_order_acquire);
  if (pool) return *pool;

  // A child inherits the pool's memory but none of its threads.
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { shared_pool = nullptr; });
  auto fresh = std::make_unique<ThreadPool>(std::min(usable_cores(), kMaxThreads) - 1);
  return shared_pool.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
}

ThreadPool::ThreadPool(int workers)
    : size_(workers), workers_(std::make_unique<Worker[]>(workers)) {}

ThreadPool::~ThreadPool() = default;

void ThreadPool::run(int64_t count, int threads, Task task, const void* context) {
  threads = std::max<int>(1, std::min<int64_t>({threads, count, size_ + 1, kMaxThreads}));
  Job job(count, threads, task, context);

  std::array<Worker*, kMaxThreads> team;
  int helpers = 0;
  for (int i = 0; i < size_ && helpers + 1 < threads; ++i) {
    if (workers_[i].offer(job, helpers + 1)) team[helpers++] = &workers_[i];
  }
  widest_team = std::max(widest_team, helpers + 1);
  job.work(0);
  for (int i = 0; i < helpers; ++i) team[i]->dismiss();
}

}  // namespace burnish
