// Works out how evenly a model's steps divide among more threads than this machine has.
//
//   BURNISH_CORES=64 bench_splits MODEL.burnish INPUTS.npz
//
// The model is planned for that many threads. Each task is then timed on this one, and dealt to
// whichever imagined thread is free first. That shows what the division of the work allows, and
// leaves out the cost of handing it over and the memory that real threads would share.
#include <algorithm>
#include <cstdio>
#include <exception>
#include <map>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "base/format.h"
#include "base/thread_pool.h"
#include "base/timer.h"
#include "formats/tensor_file.h"
#include "runtime/inputs.h"
#include "runtime/offline_model.h"
#include "runtime/session.h"

namespace burnish {
namespace {

constexpr int kRuns = 9;

// The times of the tasks of one parallel_for.
struct Batch {
  int threads = 1;
  std::vector<double> tasks;

  double total() const { return std::accumulate(tasks.begin(), tasks.end(), 0.0); }
  double longest_thread() const {
    std::vector<double> loads(threads);
    for (const double task : tasks) *std::ranges::min_element(loads) += task;
    return std::ranges::max(loads);
  }
};

// Where the step in hand has its batches noted, if one is being timed.
std::vector<Batch>* noted = nullptr;

struct TimedStep {
  std::string tactic;
  double alone = 0;  // Outside its batches.
  std::vector<Batch> batches;

  // Noise only ever adds time, so the least of several runs is the truest.
  void keep_least(const TimedStep& other) {
    alone = std::min(alone, other.alone);
    for (size_t i = 0; i < batches.size(); ++i) {
      std::ranges::transform(batches[i].tasks, other.batches[i].tasks, batches[i].tasks.begin(),
                             [](double a, double b) { return std::min(a, b); });
    }
  }
};

std::vector<TimedStep> time_steps(Session& session, std::span<const Tensor> inputs) {
  std::vector<TimedStep> steps;
  session.run(inputs, [&](const PlannedStep& planned, const Buffers& buffers) {
    TimedStep& step = steps.emplace_back(TimedStep{std::string(planned.tactic)});
    noted = &step.batches;
    const Timer timer;
    planned.step.run(buffers);
    step.alone = timer.seconds();
    noted = nullptr;
    for (const Batch& batch : step.batches) step.alone -= batch.total();
  });
  return steps;
}

struct Times {
  double work = 0;
  double elapsed = 0;
};

// The steps for each number of threads. These take turns, since the machine's speed drifts.
std::map<int, std::vector<TimedStep>> time_plans(const OfflineModel& model,
                                                 const TensorMap& named) {
  const std::vector<Tensor> inputs = conform_inputs(model.graph, named);
  std::map<int, Session> sessions;
  for (const int threads : {1, usable_cores()}) {
    sessions.try_emplace(threads,
                         std::make_shared<const Program>(model.graph, model.schedule, threads));
  }
  std::map<int, std::vector<TimedStep>> least;
  for (int run = 0; run < kRuns; ++run) {
    for (auto& [threads, session] : sessions) {
      const std::vector<TimedStep> now = time_steps(session, inputs);
      std::vector<TimedStep>& steps = least.try_emplace(threads, now).first->second;
      for (size_t i = 0; i < steps.size(); ++i) steps[i].keep_least(now[i]);
    }
  }
  return least;
}

void show_split(int threads, const std::vector<TimedStep>& steps) {
  Times whole;
  std::map<std::string, Times> by_tactic;
  for (const TimedStep& step : steps) {
    for (Times* times : {&whole, &by_tactic[step.tactic]}) {
      times->work += step.alone;
      times->elapsed += step.alone;
      for (const Batch& batch : step.batches) {
        times->work += batch.total();
        times->elapsed += batch.longest_thread();
      }
    }
  }
  std::puts(cat("{} threads: {:.2f} ms of work in {:.3f} ms, {:.1f} busy", threads,
                whole.work * 1e3, whole.elapsed * 1e3, whole.work / whole.elapsed)
                .c_str());
  for (const auto& [tactic, times] : by_tactic) {
    if (threads == 1 || times.elapsed < 0.03 * whole.elapsed) continue;
    std::puts(cat("  {:<20} {:3.0f}% of the time, {:4.1f} busy", tactic,
                  100 * times.elapsed / whole.elapsed, times.work / times.elapsed)
                  .c_str());
  }
}

}  // namespace

// The linker sends all calls of ThreadPool::run here.
void deal_tasks(ThreadPool& pool, int64_t count, int threads, ThreadPool::Task task,
                const void* context) asm("__wrap_" THREAD_POOL_RUN);

void deal_tasks(ThreadPool& /*pool*/, int64_t count, int threads, ThreadPool::Task task,
                const void* context) {
  const Timer timer;
  Batch batch = {threads, std::vector<double>(count)};
  for (int64_t index = 0; index < count; ++index) {
    task(context, index, 0);
    batch.tasks[index] = timer.seconds();
  }
  std::adjacent_difference(batch.tasks.begin(), batch.tasks.end(), batch.tasks.begin());
  if (noted) noted->push_back(std::move(batch));
}

}  // namespace burnish

int main(int count, char** arguments) try {
  if (count != 3) {
    std::fputs("Usage: bench_splits MODEL.burnish INPUTS.npz\n", stderr);
    return 2;
  }
  const burnish::OfflineModel model = burnish::read_offline_model(arguments[1]);
  burnish::TensorMap inputs;
  for (auto& [name, tensor] : burnish::read_tensors(arguments[2])) inputs.emplace(name, tensor);
  for (const auto& [threads, steps] : burnish::time_plans(model, inputs)) {
    burnish::show_split(threads, steps);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
