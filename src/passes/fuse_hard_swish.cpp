// Recognises hard swish, written with HardSigmoid or as x * Clip(x + 3, 0, 6) / 6.
//
//   s = HardSigmoid(x) {alpha=0.166667}
//   y = Mul(x, s)               =>   y = HardSwish(x)
#include "passes/constants.h"
#include "passes/match.h"
#include "passes/passes.h"
#include "passes/polynomial.h"

namespace burnish {
namespace {

bool fuse_hard_sigmoid_form(Rewriter& graph, const Polynomial& formula) {
  const std::optional<Gated> gated = find_gated(graph, formula, "HardSigmoid");
  if (!gated || !is_about(formula, {{gated->factors(), 1.0}}, gated->dtype)) return false;
  const Node& gate = *gated->gate;
  if (gate.inputs[0] != gated->x) return false;
  if (!is_about(gate.attributes.get<float>("alpha", 0.2F), 1.0 / 6, gated->dtype)) return false;
  if (!is_about(gate.attributes.get<float>("beta", 0.5F), 0.5, gated->dtype)) return false;
  return graph.replace(graph.add("HardSwish", {gated->x}));
}

bool fuse_clip_form(Rewriter& graph, const Polynomial& formula) {
  const std::optional<Gated> gated = find_gated(graph, formula, "Clip");
  if (!gated || !is_about(formula, {{gated->factors(), 1.0 / 6}}, gated->dtype)) return false;
  const Node& clip = *gated->gate;
  if (scalar_value(graph, clip.input(1)) != 0) return false;
  if (scalar_value(graph, clip.input(2)) != 6) return false;
  if (!is_about(expand(graph, clip.inputs[0]), {{{}, 3.0}, {{gated->x}, 1.0}}, gated->dtype))
    return false;
  return graph.replace(graph.add("HardSwish", {gated->x}));
}

bool fuse_hard_swish_at(Rewriter& graph, const Node& root) {
  if ((root.op != "Mul" && root.op != "Div") || !yields_fast_float(graph, root)) return false;
  const Polynomial formula = expand(graph, root);
  return fuse_hard_sigmoid_form(graph, formula) || fuse_clip_form(graph, formula);
}

}  // namespace

int fuse_hard_swish(Graph& graph) { return Rewriter::run(graph, {fuse_hard_swish_at}); }

}  // namespace burnish
