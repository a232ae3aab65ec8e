// One caller's working memory for a Program.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "burnish/tensor.h"
#include "runtime/program.h"

namespace burnish {

// What one step of a run was, and how long it took.
struct StepRecord {
  int node = 0;        // In Program::lowered().
  std::string tactic;  // "reference" if no kernel took it.
  Workload workload;   // Without known elements.
  double seconds = 0;
};

// Cheap to make, and for one thread at a time.
class Session {
 public:
  explicit Session(std::shared_ptr<const Program> program);
  ~Session();

  const Program& program() const;

  // Inputs and outputs are in the graph's order. The number, types and shapes of the inputs are
  // checked. The span lasts until the next run, but a copy of one of its tensors stays valid and
  // unchanged: memory is reused only when nobody else holds it. So a run on shapes that were seen
  // before allocates nothing, provided that the last outputs were dropped.
  std::span<const Tensor> run(std::span<const Tensor> inputs);

  // Runs, and times each step.
  std::vector<StepRecord> trace(std::span<const Tensor> inputs);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace burnish
