#include "lower/lower.h"

#include <utility>

#include "ops/infer.h"

namespace burnish {
namespace {

// Callers keep and may change their outputs, so none may be an input, a constant or another output.
void separate_outputs(Graph& graph) {
  std::vector<int> producers = find_producers(graph);
  for (Output& output : graph.outputs) {
    if (std::exchange(producers[output.value], -1) < 0) {
      output.value = append_node(graph, "Identity", {output.value});
    }
  }
}

}  // namespace

Graph lower(const Graph& graph, Decider& decider) {
  const Schedule& schedule = decider.schedule();
  Graph expanded = graph;
  expand_composites(expanded);
  Graph lowered = assign_layouts(expanded, decider);
  if (schedule.allows(kFuseEpilogues)) fuse_epilogues(lowered, decider);
  if (schedule.allows(kFuseBlocks)) {
    fuse_blocks(lowered, decider);
    fuse_affines(lowered);
    read_heads_in_place(lowered);
  }
  separate_outputs(lowered);
  lowered.compact();
  return lowered;
}

}  // namespace burnish
