// One caller's working memory for a Program.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "burnish/tensor.h"
#include "runtime/program.h"
#include "runtime/recycler.h"

namespace burnish {

// What one step of a run was, and how long it took.
struct StepRecord {
  int node = 0;  // For Program::site(). One inside a loop has a record for each time it ran.
  // "reference" if no kernel took it, and "unplanned" if its sizes came from the data.
  std::string tactic;
  Workload workload;  // Without known elements.
  double seconds = 0;
};

// Cheap to make, and for one thread at a time.
class Session {
 public:
  // Called in place of each step, with the buffers that the step would get.
  using Interceptor = std::function<void(const PlannedStep&, const Buffers&)>;

  explicit Session(std::shared_ptr<const Program> program);

  const Program& program() const { return *program_; }

  // Inputs and outputs are in the graph's order. The number, types and shapes of the inputs are
  // checked. The span lasts until the next run, but a copy of one of its tensors stays valid and
  // unchanged: memory is reused only when nobody else holds it. So a run on shapes that were seen
  // before allocates nothing, provided that the last outputs were dropped and that all
  // regions are planned ones.
  std::span<const Tensor> run(std::span<const Tensor> inputs, const Interceptor& interceptor = {});

  // Runs, and times each step.
  std::vector<StepRecord> trace(std::span<const Tensor> inputs);

  // The arena, and the tensors that the last run left: the outputs and what passed between regions.
  size_t working_bytes() const;

 private:
  // The last plan of a region, which spares most runs the shared cache's lock.
  struct Recent {
    PlanKey key;
    std::shared_ptr<const Plan> plan;
  };

  // The memory of one routine. Nothing recurses, so one of each is enough.
  struct Frame {
    const Routine& routine;
    std::vector<Tensor> slots;
    std::vector<Recycler> recyclers;  // For each slot.
    std::vector<Recent> recent;       // For each region.
  };

  std::span<const Tensor> call(Frame& frame, std::span<const Tensor> inputs,
                               const Interceptor& interceptor);
  void run_planned(Frame& frame, size_t region, const Interceptor& interceptor);
  void run_unplanned(Frame& frame, size_t region, const Interceptor& interceptor);
  const Plan& plan_for(Frame& frame, size_t region);
  void provide_memory(const Plan& plan, Frame& frame);
  void execute(const PlannedStep& step, std::span<Tensor> slots, const Interceptor& interceptor);

  std::shared_ptr<const Program> program_;
  std::vector<Frame> frames_;
  // All frames share it, since nothing in it outlives a region.
  std::shared_ptr<std::byte> arena_;
  size_t arena_bytes_ = 0;
  // A back end's last outputs. It needs none of the rest.
  std::vector<Tensor> delivered_;

  // Kept only so that their memory is reused.
  PlanKey key_;
  std::vector<const void*> step_inputs_;
  std::vector<void*> step_outputs_;
};

}  // namespace burnish
