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

// Gives each result whose size comes from data a region of its own to be worked on. One region for
// the boxes of all classes would hardly ever meet the same sizes twice, and so be planned each run.
class Strands {
 public:
  explicit Strands(const Graph& graph) : graph_(graph), readers_(graph.values.size(), kSteady) {}

  // Whether `node` reads such a result that `region` does not, and `region` reads another.
  bool would_mix(const Node& node, int64_t region) const {
    return last_region_ == region && std::ranges::any_of(node.inputs, [&](ValueId id) {
             return id != kNoValue && readers_[id] != kSteady && readers_[id] != region;
           });
  }

  void add(const Node& node, int64_t region) {
    for (const ValueId id : node.inputs) {
      if (id != kNoValue && readers_[id] != kSteady) last_region_ = readers_[id] = region;
    }
    if (!op_of(node).sizes_from_data || !node.bodies.empty()) return;
    for (const ValueId id : node.outputs) {
      if (id != kNoValue && !graph_[id].type.static_shape()) readers_[id] = region;
    }
  }

 private:
  static constexpr int64_t kSteady = -1;

  const Graph& graph_;
  // For each such result, the last region that had it.
  std::vector<int64_t> readers_;
  int64_t last_region_ = -1;
};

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
  Strands strands(graph);
  const auto can_join = [&](const Node& node) {
    if (strands.would_mix(node, std::ssize(regions))) return false;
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
    strands.add(node, std::ssize(regions));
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
