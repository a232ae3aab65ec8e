#include "runtime/session.h"

#include <utility>

#include "base/error.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "base/timer.h"

namespace burnish {
namespace {

bool points_into(const Tensor& view, const Tensor& tensor) {
  return reinterpret_cast<uintptr_t>(view.data()) - reinterpret_cast<uintptr_t>(tensor.data()) <
         tensor.byte_size();
}

}  // namespace

Session::Session(std::shared_ptr<const Program> program)
    : program_(std::move(program)),
      slots_(program_->partition().slot_count),
      recent_(program_->partition().regions.size()) {}

std::span<const Tensor> Session::run(std::span<const Tensor> inputs,
                                     const Interceptor& interceptor) {
  program_->signature().check(inputs);
  hold_inputs(inputs);
  const FlushDenormals mode;
  for (size_t region = 0; region < recent_.size(); ++region) {
    const Plan& plan = plan_for(region);
    provide_memory(plan);
    for (const PlannedStep& step : plan.steps) execute(step, interceptor);
  }
  drop_inputs();
  return std::span(slots_).first(program_->graph().outputs.size());
}

std::vector<StepRecord> Session::trace(std::span<const Tensor> inputs) {
  std::vector<StepRecord> records;
  run(inputs, [&](const PlannedStep& planned, const Buffers& buffers) {
    const Timer timer;
    planned.step.run(buffers);
    const double seconds = timer.seconds();
    records.push_back({planned.node, std::string(planned.tactic), planned.workload, seconds});
  });
  return records;
}

void Session::hold_inputs(std::span<const Tensor> inputs) {
  const size_t outputs = program_->graph().outputs.size();
  for (size_t i = 0; i < inputs.size(); ++i) {
    Tensor& held = slots_[outputs + i] = inputs[i];
    // The last run's output, fed back as a bare pointer, must not be written over.
    for (size_t output = 0; output < outputs && !held.owner(); ++output) {
      if (!points_into(held, slots_[output])) continue;
      held = Tensor(held.dtype(), held.shape(), held.data(), slots_[output].owner());
    }
  }
}

void Session::drop_inputs() {
  static const Tensor kNothing;  // Copying it keeps the memory of a slot's shape.
  const Graph& graph = program_->graph();
  for (size_t i = 0; i < graph.inputs.size(); ++i) slots_[graph.outputs.size() + i] = kNothing;
}

const Plan& Session::plan_for(size_t region) {
  const Partition& partition = program_->partition();
  make_key(partition, partition.regions[region], slots_, key_);
  Recent& recent = recent_[region];
  if (!recent.plan || recent.key != key_) {
    recent.plan = program_->plan(region, key_, slots_);
    recent.key = key_;
  }
  return *recent.plan;
}

void Session::provide_memory(const Plan& plan) {
  if (!arena_ || plan.arena_bytes > arena_bytes_) {
    arena_.reset();
    arena_ = allocate(plan.arena_bytes);
    arena_bytes_ = plan.arena_bytes;
  }
  for (const Plan::Result& result : plan.results) {
    Tensor& slot = slots_[result.slot];
    if (slot.owner().use_count() != 1 || slot.shape() != result.shape) {
      slot = Tensor(result.dtype, result.shape);
    }
  }
}

void Session::execute(const PlannedStep& step, const Interceptor& interceptor) {
  const auto writable = [&](const Location& location) -> void* {
    if (location.kind == Location::kSlot) return slots_[location.index].data();
    return arena_.get() + location.index;
  };
  step_inputs_.clear();
  step_outputs_.clear();
  for (const Location& input : step.inputs) {
    step_inputs_.push_back(input.kind == Location::kFixed ? input.address : writable(input));
  }
  for (const Location& output : step.outputs) step_outputs_.push_back(writable(output));

  const Buffers buffers = {step_inputs_, step_outputs_, arena_.get() + step.scratch_offset};
  try {
    interceptor ? interceptor(step, buffers) : step.step.run(buffers);
  } catch (const Error&) {
    const Graph& graph = program_->lowered();
    rethrow_with_context(describe(graph, graph.nodes[step.node]));
  }
}

}  // namespace burnish
