#include "runtime/session.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "base/timer.h"
#include "ops/control.h"
#include "ops/evaluate.h"
#include "ops/threads.h"

namespace burnish {
namespace {

// Assigning a copy of it keeps the memory of a slot's shape.
const Tensor& nothing() {
  static const Tensor kNothing;
  return kNothing;
}

bool points_into(const Tensor& view, const Tensor& tensor) {
  return reinterpret_cast<uintptr_t>(view.data()) - reinterpret_cast<uintptr_t>(tensor.data()) <
         tensor.byte_size();
}

// The last run's output, fed back as a bare pointer, must not be written over.
void protect_from_reuse(Tensor& input, std::span<const Tensor> outputs) {
  for (const Tensor& output : outputs) {
    if (input.owner() || !points_into(input, output)) continue;
    input = Tensor(input.dtype(), input.shape(), input.data(), output.owner());
  }
}

// Evaluates a node that has no bodies, and shows it to the interceptor as a step without buffers.
std::vector<Tensor> evaluate_as_step(const Node& node, int number,
                                     std::span<const Tensor* const> inputs,
                                     const Session::Interceptor& interceptor) {
  if (!interceptor) return evaluate_node(node, inputs);
  std::vector<Tensor> results;
  PlannedStep step = {.node = number, .tactic = "unplanned"};
  for (const Tensor* input : inputs) {
    step.workload.inputs.push_back(input ? Operand{input->dtype(), input->shape()} : Operand());
  }
  step.step.run = [&](const Buffers&) { results = evaluate_node(node, inputs); };
  interceptor(step, {});
  BURNISH_CHECK(results.size() == node.outputs.size());
  return results;
}

}  // namespace

Session::Session(std::shared_ptr<const Program> program) : program_(std::move(program)) {
  for (const Routine& routine : program_->routines()) {
    frames_.push_back({routine, std::vector<Tensor>(routine.partition.slot_count),
                       std::vector<Recycler>(routine.partition.slot_count),
                       std::vector<Recent>(routine.partition.regions.size())});
  }
}

std::span<const Tensor> Session::run(std::span<const Tensor> inputs,
                                     const Interceptor& interceptor) {
  program_->signature().check(inputs);
  program_->expect_files_unchanged();
  if (const Backend* backend = program_->backend()) return delivered_ = backend->run(inputs);
  const FlushDenormals mode;
  return call(frames_[0], inputs, interceptor);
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

size_t Session::working_bytes() const {
  size_t bytes = arena_bytes_;
  for (const Frame& frame : frames_) {
    for (const Tensor& slot : frame.slots) bytes += slot.byte_size();
  }
  return bytes;
}

std::span<const Tensor> Session::call(Frame& frame, std::span<const Tensor> inputs,
                                      const Interceptor& interceptor) {
  const auto outputs = std::span(frame.slots).first(frame.routine.graph.outputs.size());
  const auto held = std::span(frame.slots).subspan(outputs.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) protect_from_reuse(held[i] = inputs[i], outputs);

  const std::vector<Region>& regions = frame.routine.partition.regions;
  for (size_t region = 0; region < regions.size(); ++region) {
    regions[region].is_planned ? run_planned(frame, region, interceptor)
                               : run_unplanned(frame, region, interceptor);
  }
  std::ranges::fill(held, nothing());
  return outputs;
}

void Session::run_planned(Frame& frame, size_t region, const Interceptor& interceptor) {
  const Plan& plan = plan_for(frame, region);
  provide_memory(plan, frame);
  for (const PlannedStep& step : plan.steps) execute(step, frame.slots, interceptor);
}

void Session::run_unplanned(Frame& frame, size_t region, const Interceptor& interceptor) {
  const Routine& routine = frame.routine;
  const auto index = static_cast<int>(routine.partition.regions[region].nodes.begin);
  const Node& node = routine.graph.nodes[index];
  const auto slot = [&](ValueId id) {
    const int number = id == kNoValue ? -1 : routine.partition.slots[id];
    return number < 0 ? nullptr : &frame.slots[number];
  };
  std::vector<const Tensor*> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) {
    inputs.push_back(routine.graph.constant(id) ? routine.graph.constant(id) : slot(id));
  }
  // A body can use the memory of its last results again once nobody else holds them.
  for (const ValueId id : node.outputs) {
    if (slot(id)) *slot(id) = nothing();
  }

  const auto run_body = [&](size_t body, std::span<const Tensor> arguments) {
    return call(frames_[routine.first_bodies[region] + body], arguments, interceptor);
  };
  try {
    const EvaluationThreads threads(program_->threads());
    std::vector<Tensor> results =
        node.bodies.empty()
            ? evaluate_as_step(node, routine.first_node + index, inputs, interceptor)
            : run_control(node, inputs, run_body);
    for (size_t i = 0; i < results.size(); ++i) {
      if (Tensor* home = slot(node.outputs[i])) *home = std::move(results[i]);
    }
  } catch (const Error&) {
    rethrow_with_context(describe(routine.graph, node));
  }
}

const Plan& Session::plan_for(Frame& frame, size_t region) {
  const Partition& partition = frame.routine.partition;
  make_key(partition, partition.regions[region], frame.slots, key_);
  Recent& recent = frame.recent[region];
  if (!recent.plan || recent.key != key_) {
    recent.plan = program_->plan(frame.routine, region, key_, frame.slots);
    recent.key = key_;
  }
  return *recent.plan;
}

void Session::provide_memory(const Plan& plan, Frame& frame) {
  if (!arena_ || plan.arena_bytes > arena_bytes_) {
    arena_.reset();
    arena_bytes_ = with_room(arena_bytes_, plan.arena_bytes);
    arena_ = allocate(arena_bytes_);
  }
  for (const Plan::Result& result : plan.results) {
    frame.recyclers[result.slot].provide(frame.slots[result.slot], result.dtype, result.shape);
  }
}

void Session::execute(const PlannedStep& step, std::span<Tensor> slots,
                      const Interceptor& interceptor) {
  const auto writable = [&](const Location& location) -> void* {
    if (location.kind == Location::kSlot) return slots[location.index].data();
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
    const Site& site = program_->site(step.node);
    rethrow_with_context(describe(site.graph, site.node));
  }
}

}  // namespace burnish
