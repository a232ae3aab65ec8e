#include "lower/links.h"

#include <algorithm>
#include <utility>

#include "ops/op.h"

namespace burnish {

void erase_unread_movements(Graph& graph) {
  std::vector<int> uses = count_uses(graph);
  const auto is_read = [&](ValueId id) { return id != kNoValue && uses[id] > 0; };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const OpKind kind = op_of(*node).kind;
    if ((kind != OpKind::kView && kind != OpKind::kMovement) ||
        std::ranges::any_of(node->outputs, is_read))
      continue;
    for (const ValueId input : std::exchange(*node, {}).inputs) {
      if (input != kNoValue) --uses[input];
    }
  }
  erase_emptied_nodes(graph);
}

}  // namespace burnish
