#include "lower/lower.h"

#include <utility>

#include "ops/infer.h"
#include "ops/op.h"

namespace burnish {
namespace {

// Callers keep and may change their outputs, so none may be an input, a constant or another output.
// An operator that makes its own tensors, as If does, may be passing on any of those.
void separate_outputs(Graph& graph, bool is_body) {
  std::vector<int> producers = find_producers(graph);
  for (Output& output : graph.outputs) {
    const int producer = std::exchange(producers[output.value], -1);
    if (producer < 0 || (!is_body && op_of(graph.nodes[producer]).sizes_from_data)) {
      output.value = append_node(graph, "Identity", {output.value});
    }
  }
}

Graph lower_graph(const Graph& graph, Decider& decider, bool is_body) {
  const Schedule& schedule = decider.schedule();
  Graph expanded = graph;
  widen_16_bit_floats(expanded);
  if (!schedule.allows(kSpendMemory)) look_up_halves(expanded);
  expand_composites(expanded);
  Graph lowered = assign_layouts(expanded, decider);
  share_transposes(lowered);
  move_conversions(lowered);
  if (schedule.allows(kFuseEpilogues)) fuse_epilogues(lowered, decider);
  narrow_products(lowered, decider);
  if (schedule.allows(kFuseBlocks)) {
    fuse_blocks(lowered, decider);
    fuse_affines(lowered);
    read_heads_in_place(lowered);
  }
  separate_outputs(lowered, is_body);
  for (Node& node : lowered.nodes) {
    for (Graph& body : node.bodies) body = lower_graph(body, decider, /*is_body=*/true);
  }
  lowered.compact();
  return lowered;
}

}  // namespace

Graph lower(const Graph& graph, Decider& decider) {
  return lower_graph(graph, decider, /*is_body=*/false);
}

}  // namespace burnish
