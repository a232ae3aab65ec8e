// Evaluations keep to one thread, except those whose sizes come from data: they are what a model
// runs, so they may use the model's threads.
#pragma once

#include <utility>

namespace burnish {

// While it lives, evaluations called from this thread may use `threads`.
class EvaluationThreads {
 public:
  explicit EvaluationThreads(int threads) : saved_(std::exchange(current(), threads)) {}
  EvaluationThreads(const EvaluationThreads&) = delete;
  EvaluationThreads& operator=(const EvaluationThreads&) = delete;
  ~EvaluationThreads() { current() = saved_; }

  static int allowed() { return current(); }

 private:
  static int& current() {
    thread_local int threads = 1;
    return threads;
  }

  int saved_;
};

}  // namespace burnish
