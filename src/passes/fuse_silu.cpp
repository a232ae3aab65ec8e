// Recognises SiLU, also known as swish.
//
//   s = Sigmoid(x)
//   y = Mul(x, s)               =>   y = Silu(x)
#include "passes/match.h"
#include "passes/passes.h"

namespace burnish {
namespace {

bool fuse_silu_at(Rewriter& graph, const Node& root) {
  if (root.op != "Mul" || !yields_fast_float(graph, root)) return false;
  for (const int side : {0, 1}) {
    const ValueId x = root.inputs[side];
    const Node* sigmoid = graph.private_producer(root.inputs[1 - side], "Sigmoid");
    if (sigmoid && sigmoid->inputs[0] == x) return graph.replace(graph.add("Silu", {x}));
  }
  return false;
}

}  // namespace

int fuse_silu(Graph& graph) { return Rewriter::run(graph, {fuse_silu_at}); }

}  // namespace burnish
