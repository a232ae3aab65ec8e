// Everything about a region that follows from its input shapes: sizes worked out, shape arithmetic
// done, kernels configured and memory laid out. Making one times nothing and packs nothing.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "lower/binding.h"
#include "runtime/regions.h"

namespace burnish {

// Where a buffer is during a run.
struct Location {
  enum Kind : uint8_t { kFixed, kArena, kSlot };

  Kind kind = kFixed;
  size_t index = 0;               // An offset into the arena, or a slot.
  const void* address = nullptr;  // If fixed. Null for an input that is left out.
};

struct PlannedStep {
  int node = 0;  // As Program::site() counts.
  std::string_view tactic;
  Workload workload;
  Step step;
  std::vector<Location> inputs;
  std::vector<Location> outputs;
  size_t scratch_offset = 0;
  size_t live_bytes = 0;  // Of the arena, while the step runs.
};

struct Plan {
  struct Result {
    int slot = 0;
    DType dtype = DType::kFloat32;
    Shape shape;
  };

  std::vector<PlannedStep> steps;
  // The slots that the steps fill.
  std::vector<Result> results;
  size_t arena_bytes = 0;
  // Computed while planning, and read by steps.
  std::vector<Tensor> constants;
};

// What planning needs of a Program.
struct Blueprint {
  const Graph& graph;
  const Partition& partition;
  std::span<const Binding> bindings;  // For each node.
  int first_node;                     // The number that the Program gives the first of them.
  int threads;
  bool saves_memory = false;
};

// `slots` holds the region's inputs. Errors name the node that cannot take these shapes.
Plan make_plan(const Blueprint& blueprint, const Region& region, std::span<const Tensor> slots);

}  // namespace burnish
