#include "runtime/plan.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/memory.h"
#include "ir/elements.h"
#include "ops/axes.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "ops/op.h"
#include "ops/random.h"
#include "ops/threads.h"
#include "runtime/arena.h"

namespace burnish {
namespace {

// Results that follow from shapes alone are kept in the plan up to this many elements if that
// spares a run the reference evaluation.
constexpr int64_t kMaxKeptElements = 1 << 18;
// Those that have kernels are computed while planning too, until they add up to this many bytes.
constexpr size_t kMaxPrecomputedBytes = 4 << 20;
// Beyond this, a tight arena takes too long to find for each new shape.
constexpr size_t kMaxStepsToTighten = 4000;

// Whether a Transpose moves only axes of size one.
bool moves_nothing(const Node& node, std::span<const Type* const> inputs) {
  if (node.op != "Transpose") return false;
  const Dims& input = *inputs[0]->shape;
  Ints perm = transpose_perm(node.attributes, static_cast<int>(input.size()));
  std::erase_if(perm, [&](int64_t axis) { return input[axis] == 1; });
  return std::ranges::is_sorted(perm);
}

Step reference_step(const Node& node, const Workload& workload) {
  return {[&node, workload](const Buffers& buffers) {
    std::vector<Tensor> tensors(workload.inputs.size());
    std::vector<const Tensor*> inputs(tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (!node.has_input(i)) continue;
      tensors[i] = Tensor(workload.inputs[i].dtype, workload.inputs[i].shape, buffers.inputs[i]);
      inputs[i] = &tensors[i];
    }
    std::vector<Tensor> outputs;
    for (const Operand& output : workload.outputs) {
      outputs.emplace_back(output.dtype, output.shape, buffers.outputs[outputs.size()]);
    }
    const EvaluationThreads threads(workload.threads);
    op_of(node).evaluate({node, inputs, outputs});
  }};
}

class Planner {
 public:
  Planner(const Blueprint& blueprint, const Region& region, std::span<const Tensor> slots)
      : blueprint_(blueprint), graph_(blueprint.graph) {
    for (const auto& [id, decides_shapes] : region.inputs) {
      const size_t slot = blueprint.partition.slots[id];
      const Tensor& tensor = slots[slot];
      facts_[id] = decides_shapes ? known_fact(tensor.clone())
                                  : Fact{{tensor.dtype(), to_dims(tensor.shape())},
                                         {tensor.dtype(), tensor.shape()},
                                         add_buffer({Location::kSlot, slot})};
    }
    for (int64_t index = region.nodes.begin; index < region.nodes.end; ++index) {
      try {
        add_node(static_cast<int>(index));
      } catch (const Error&) {
        rethrow_with_context(describe(graph_, graph_.nodes[index]));
      }
    }
    for (const ValueId id : region.outputs) add_result(id);
  }

  Plan finish() && {
    lay_out_arena();
    for (size_t i = 0; i < uses_.size(); ++i) {
      PlannedStep& step = plan_.steps[i];
      step.inputs.reserve(uses_[i].inputs.size());
      for (const int buffer : uses_[i].inputs) {
        step.inputs.push_back(buffer < 0 ? Location() : buffers_[buffer].location);
      }
      for (const int buffer : uses_[i].outputs) step.outputs.push_back(buffers_[buffer].location);
    }
    return std::move(plan_);
  }

 private:
  // What is known of a value at these shapes. Views share a buffer.
  struct Fact {
    Type type;
    Operand operand;
    int buffer = -1;
    std::optional<Tensor> elements;
    int node = 0;
  };

  struct Buffer {
    Location location;
    size_t bytes = 0;
    size_t last_step = 0;
    std::optional<Tensor> to_keep;  // Elements that the plan must own if a step reads them.
  };

  struct Uses {
    std::vector<int> inputs;
    std::vector<int> outputs;
  };

  int add_buffer(Location location, size_t bytes = 0) {
    buffers_.push_back({location, bytes, uses_.size()});
    return static_cast<int>(buffers_.size() - 1);
  }

  // For elements that outlive the plan.
  Fact fixed_fact(const Tensor& tensor) {
    const int buffer = add_buffer({Location::kFixed, 0, tensor.data()});
    return {type_of(tensor), {tensor.dtype(), tensor.shape()}, buffer, tensor};
  }

  Fact known_fact(const Tensor& tensor) {
    Fact fact = fixed_fact(tensor);
    buffers_[fact.buffer].to_keep = tensor;
    return fact;
  }

  const Fact* fact(ValueId id) {
    if (id == kNoValue) return nullptr;
    const auto [entry, is_new] = facts_.try_emplace(id);
    if (is_new) entry->second = fixed_fact(*graph_.constant(id));
    return &entry->second;
  }

  void add_node(int index) {
    const Node& node = graph_.nodes[index];
    std::vector<const Fact*> inputs(node.inputs.size());
    std::vector<const Type*> types(inputs.size());
    std::vector<const Tensor*> elements(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = fact(node.inputs[i]);
      if (inputs[i]) types[i] = &inputs[i]->type;
      if (inputs[i] && inputs[i]->elements) elements[i] = &*inputs[i]->elements;
    }
    std::vector<Fact> outputs;
    for (Type& type : infer_outputs(node, types, elements)) {
      std::optional<Shape> shape = type.static_shape();
      if (!shape) fail("the output would be too large for these input sizes");
      Operand operand = {type.dtype, std::move(*shape)};
      outputs.push_back({std::move(type), std::move(operand)});
    }

    const OpKind kind = op_of(node).kind;
    if (kind == OpKind::kShapeQuery) {
      const Tensor sizes = ints_tensor(to_constants(outputs[0].type.contents.value()).value());
      outputs[0] = known_fact(sizes.reshaped(outputs[0].operand.shape));
    } else if (kind == OpKind::kView || moves_nothing(node, types)) {
      outputs[0].buffer = inputs[0]->buffer;
      if (elements[0]) outputs[0].elements = elements[0]->reshaped(outputs[0].operand.shape);
    } else if (is_worth_folding(index, inputs, outputs)) {
      const std::vector<Tensor> results = evaluate_node(node, elements);
      for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = known_fact(results[i]);
    } else {
      add_step(index, inputs, outputs);
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].node = index;
      if (node.outputs[i] != kNoValue) facts_[node.outputs[i]] = std::move(outputs[i]);
    }
  }

  bool is_foreseeable(int index, const std::vector<const Fact*>& inputs) const {
    return std::ranges::all_of(inputs,
                               [](const Fact* input) { return !input || input->elements; }) &&
           !is_random(graph_.nodes[index]);
  }

  bool is_worth_folding(int index, const std::vector<const Fact*>& inputs,
                        const std::vector<Fact>& outputs) const {
    if (!is_foreseeable(index, inputs)) return false;
    const auto decides_shapes = [&](ValueId id) {
      return id != kNoValue && blueprint_.partition.decides_shapes[id];
    };
    const int64_t limit = blueprint_.bindings[index].kernel ? kMaxContents : kMaxKeptElements;
    const auto is_small = [&](const Fact& output) {
      return element_count(output.operand.shape) <= limit;
    };
    return std::ranges::any_of(graph_.nodes[index].outputs, decides_shapes) ||
           std::ranges::all_of(outputs, is_small);
  }

  void add_step(int index, const std::vector<const Fact*>& inputs, std::vector<Fact>& outputs) {
    PlannedStep step = {.node = index, .workload = {.threads = blueprint_.threads}};
    Workload& workload = step.workload;
    Uses uses;
    workload.inputs.reserve(inputs.size());
    uses.inputs.reserve(inputs.size());
    for (const Fact* input : inputs) {
      Operand& operand = workload.inputs.emplace_back(input ? input->operand : Operand());
      if (input && input->elements) operand.known = &*input->elements;
      uses.inputs.push_back(input ? input->buffer : -1);
    }
    for (Fact& output : outputs) {
      // Before a kernel plans for it, which may take tables as long as its axes.
      expect_allocatable(output.operand.byte_size());
      output.buffer = add_buffer({Location::kArena}, output.operand.byte_size());
      workload.outputs.push_back(output.operand);
      uses.outputs.push_back(output.buffer);
    }

    const auto is_empty = [](const Operand& operand) { return operand.byte_size() == 0; };
    if (std::ranges::all_of(workload.outputs, is_empty)) return;
    const Binding& binding = blueprint_.bindings[index];
    if (binding.kernel && std::ranges::none_of(workload.inputs, is_empty) &&
        std::ranges::none_of(workload.outputs, is_empty)) {
      step.tactic = binding.tactic->name;
      step.step = binding.kernel->plan(workload, binding.params(workload));
    }
    for (Operand& operand : workload.inputs) operand.known = nullptr;
    if (!step.step.run) {
      step.tactic = "reference";
      step.step = reference_step(graph_.nodes[index], workload);
    }
    if (is_foreseeable(index, inputs) && precompute(step.step, inputs, outputs)) return;
    append(std::move(step), std::move(uses));
  }

  // Runs a step now instead of in each run, if the plan has room for its results.
  bool precompute(const Step& step, const std::vector<const Fact*>& inputs,
                  std::vector<Fact>& outputs) {
    size_t bytes = precomputed_bytes_;
    for (const Fact& output : outputs) bytes += output.operand.byte_size();
    if (bytes > kMaxPrecomputedBytes) return false;
    precomputed_bytes_ = bytes;

    std::vector<const void*> from;
    from.reserve(inputs.size());
    for (const Fact* input : inputs) from.push_back(input ? input->elements->data() : nullptr);
    std::vector<Tensor> results;
    std::vector<void*> to;
    to.reserve(outputs.size());
    for (const Fact& output : outputs) {
      to.push_back(results.emplace_back(output.operand.dtype, output.operand.shape).data());
    }
    step.run({from, to, allocate(step.scratch_bytes).get()});
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = known_fact(results[i]);
    return true;
  }

  void append(PlannedStep step, Uses uses) {
    step.node += blueprint_.first_node;
    for (const int index : uses.inputs) {
      if (index < 0) continue;
      Buffer& buffer = buffers_[index];
      buffer.last_step = uses_.size();
      if (buffer.to_keep) plan_.constants.push_back(*std::exchange(buffer.to_keep, std::nullopt));
    }
    plan_.steps.push_back(std::move(step));
    uses_.push_back(std::move(uses));
  }

  // A result is computed straight into its slot, unless its buffer already has a home.
  void add_result(ValueId id) {
    const Fact& result = facts_.at(id);
    const int slot = blueprint_.partition.slots[id];
    plan_.results.push_back({slot, result.operand.dtype, result.operand.shape});
    const Location home = {Location::kSlot, static_cast<size_t>(slot)};
    const size_t bytes = result.operand.byte_size();
    if (buffers_[result.buffer].location.kind == Location::kArena) {
      buffers_[result.buffer].location = home;
    } else if (bytes > 0) {
      const auto copy = [bytes](const Buffers& buffers) {
        std::memcpy(buffers.outputs[0], buffers.inputs[0], bytes);
      };
      append({result.node, "copy", {{result.operand}, {result.operand}}, {copy}},
             {{result.buffer}, {add_buffer(home)}});
    }
  }

  void lay_out_arena() {
    ArenaLayout arena;
    std::vector<bool> is_released(buffers_.size());
    for (size_t i = 0; i < uses_.size(); ++i) {
      for (const int index : uses_[i].outputs) {
        Buffer& buffer = buffers_[index];
        if (buffer.location.kind == Location::kArena)
          buffer.location.index = arena.allocate(buffer.bytes);
      }
      PlannedStep& step = plan_.steps[i];
      step.scratch_offset = arena.allocate(step.step.scratch_bytes);
      step.live_bytes = arena.in_use();
      arena.release(step.scratch_offset, step.step.scratch_bytes);
      for (const auto* indices : {&uses_[i].inputs, &uses_[i].outputs}) {
        for (const int index : *indices) {
          if (index < 0) continue;
          Buffer& buffer = buffers_[index];
          if (buffer.location.kind != Location::kArena || buffer.last_step != i) continue;
          // A step may read a buffer twice.
          if (!is_released[index]) arena.release(buffer.location.index, buffer.bytes);
          is_released[index] = true;
        }
      }
    }
    plan_.arena_bytes = arena.size();
    if (blueprint_.saves_memory && uses_.size() <= kMaxStepsToTighten) tighten_arena();
  }

  void tighten_arena() {
    std::vector<Lifetime> lifetimes;
    std::vector<size_t*> offsets;
    for (size_t i = 0; i < uses_.size(); ++i) {
      for (const int index : uses_[i].outputs) {
        Buffer& buffer = buffers_[index];
        if (buffer.location.kind != Location::kArena) continue;
        lifetimes.push_back({buffer.bytes, i, buffer.last_step});
        offsets.push_back(&buffer.location.index);
      }
      lifetimes.push_back({plan_.steps[i].step.scratch_bytes, i, i});
      offsets.push_back(&plan_.steps[i].scratch_offset);
    }
    const size_t bytes = pack_tightly(lifetimes);
    if (bytes >= plan_.arena_bytes) return;
    plan_.arena_bytes = bytes;
    for (size_t i = 0; i < offsets.size(); ++i) *offsets[i] = lifetimes[i].offset;
  }

  const Blueprint& blueprint_;
  const Graph& graph_;
  std::unordered_map<ValueId, Fact> facts_;
  std::vector<Buffer> buffers_;
  std::vector<Uses> uses_;  // For each step.
  size_t precomputed_bytes_ = 0;
  Plan plan_;
};

}  // namespace

Plan make_plan(const Blueprint& blueprint, const Region& region, std::span<const Tensor> slots) {
  return Planner(blueprint, region, slots).finish();
}

}  // namespace burnish
