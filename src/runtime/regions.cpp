#include "runtime/regions.h"

#include <algorithm>
#include <map>

#include "ops/op.h"
#include "ops/random.h"

namespace burnish {
namespace {

// Starts a new region at each node whose shape inputs the planner could not work out.
std::vector<Range> cut(const Graph& graph, const std::vector<int>& producers) {
  std::vector<Range> ranges = {{0, 0}};
  std::vector<bool> foreseeable(graph.values.size());
  for (const Node& node : graph.nodes) {
    const Op& op = op_of(node);
    const auto is_local = [&](ValueId id) { return producers[id] >= ranges.back().begin; };
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId id = node.inputs[i];
      if (id != kNoValue && op.is_shape_input(i) && is_local(id) && !foreseeable[id]) {
        ranges.push_back({ranges.back().end, ranges.back().end});
      }
    }
    const bool known =
        op.kind == OpKind::kShapeQuery || std::ranges::all_of(node.inputs, [&](ValueId id) {
          return id == kNoValue || graph.constant(id) || (is_local(id) && foreseeable[id]);
        });
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) foreseeable[id] = known && !is_random(node);
    }
    ++ranges.back().end;
  }
  return ranges;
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

  for (const Range nodes : cut(graph, producers)) {
    Region& region = result.regions.emplace_back(Region{nodes});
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
