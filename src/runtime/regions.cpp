#include "runtime/regions.h"

#include <algorithm>
#include <map>

#include "ops/op.h"
#include "ops/random.h"

namespace burnish {
namespace {

bool can_plan(const Graph& graph, const Node& node) {
  const auto is_sequence = [&](ValueId id) {
    return id != kNoValue && graph[id].type.is_sequence();
  };
  return !op_of(node).sizes_from_data && std::ranges::none_of(node.outputs, is_sequence);
}

// Starts a new region at each node whose shape inputs the planner could not work out.
std::vector<Region> cut(const Graph& graph, const std::vector<int>& producers) {
  std::vector<Region> regions;
  std::vector<bool> foreseeable(graph.values.size());
  const auto is_local = [&](ValueId id) { return producers[id] >= regions.back().nodes.begin; };
  // Sizes from an earlier region are few, and change no more often than shapes do.
  const auto is_known = [&](ValueId id) {
    return id == kNoValue || graph.constant(id) ||
           (is_local(id) ? foreseeable[id] : graph[id].type.contents.has_value());
  };
  const auto can_join = [&](const Node& node) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId id = node.inputs[i];
      if (op_of(node).is_shape_input(i) && !is_known(id) && is_local(id)) return false;
    }
    return regions.back().is_planned;
  };

  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    const bool is_planned = can_plan(graph, node);
    if (regions.empty() || !is_planned || !can_join(node)) {
      regions.push_back({{index, index}, is_planned});
    }
    ++regions.back().nodes.end;
    const bool known =
        op_of(node).kind == OpKind::kShapeQuery || std::ranges::all_of(node.inputs, is_known);
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) foreseeable[id] = known && !is_random(node);
    }
  }
  return regions;
}

// Works backwards, so that what a shape input is computed from decides shapes as well.
void find_inputs(const Graph& graph, const std::vector<int>& producers, Region& region,
                 std::vector<bool>& decides_shapes) {
  std::map<ValueId, bool> inputs;
  for (int64_t index = region.nodes.end; index-- > region.nodes.begin;) {
    const Node& node = graph.nodes[index];
    const Op& op = op_of(node);
    const bool decisive =
        op.kind != OpKind::kShapeQuery && std::ranges::any_of(node.outputs, [&](ValueId id) {
          return id != kNoValue && decides_shapes[id];
        });
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId id = node.inputs[i];
      if (id == kNoValue || graph.constant(id)) continue;
      const bool decides = decisive || op.is_shape_input(i);
      if (producers[id] < region.nodes.begin) {
        inputs[id] |= decides;
      } else if (decides) {
        decides_shapes[id] = true;
      }
    }
  }
  for (const auto& [id, decides] : inputs) region.inputs.push_back({id, decides});
}

}  // namespace

Partition partition(const Graph& graph) {
  const std::vector<int> producers = find_producers(graph);
  Partition result = {.slots = std::vector<int>(graph.values.size(), -1),
                      .decides_shapes = std::vector<bool>(graph.values.size())};
  const auto give_slot = [&](ValueId id) {
    if (result.slots[id] < 0) result.slots[id] = result.slot_count++;
  };
  for (const Output& output : graph.outputs) give_slot(output.value);
  for (const ValueId id : graph.inputs) give_slot(id);

  result.regions = cut(graph, producers);
  for (Region& region : result.regions) {
    find_inputs(graph, producers, region, result.decides_shapes);
    for (const Region::Input& input : region.inputs) give_slot(input.value);
  }
  for (Region& region : result.regions) {
    for (int64_t index = region.nodes.begin; index < region.nodes.end; ++index) {
      for (const ValueId id : graph.nodes[index].outputs) {
        if (id != kNoValue && result.slots[id] >= 0) region.outputs.push_back(id);
      }
    }
  }
  return result;
}

}  // namespace burnish
