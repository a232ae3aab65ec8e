// Recognises GELU, exact or with tanh, in any order and grouping of its arithmetic.
//
//   a = Div(x, 1.41421)
//   b = Erf(a)
//   c = Add(b, 1)               =>   y = Gelu(x)
//   d = Mul(x, c)
//   y = Mul(d, 0.5)
#include <cmath>
#include <numbers>
#include <string>

#include "passes/match.h"
#include "passes/passes.h"
#include "passes/polynomial.h"

namespace burnish {
namespace {

// The x and f of 0.5 x (1 + f(...)), where f applies `op`.
std::optional<Gated> match_outer(const Rewriter& graph, const Polynomial& formula,
                                 std::string_view op) {
  const std::optional<Gated> gated = find_gated(graph, formula, op);
  if (!gated || !is_about(formula, {{{gated->x}, 0.5}, {gated->factors(), 0.5}}, gated->dtype)) {
    return std::nullopt;
  }
  return gated;
}

bool fuse_exact_form(Rewriter& graph, const Polynomial& formula) {
  const std::optional<Gated> erf = match_outer(graph, formula, "Erf");
  if (!erf) return false;
  const Polynomial argument = {{{erf->x}, 1 / std::numbers::sqrt2}};
  if (!is_about(expand(graph, erf->gate->inputs[0]), argument, erf->dtype)) return false;
  return graph.replace(graph.add("Gelu", {erf->x}));
}

bool fuse_tanh_form(Rewriter& graph, const Polynomial& formula) {
  const std::optional<Gated> tanh = match_outer(graph, formula, "Tanh");
  if (!tanh) return false;
  const ValueId x = tanh->x;
  const double slope = std::sqrt(2 / std::numbers::pi);
  const Polynomial argument = {{{x}, slope}, {{x, x, x}, 0.044715 * slope}};
  if (!is_about(expand(graph, tanh->gate->inputs[0]), argument, tanh->dtype)) return false;
  return graph.replace(graph.add("Gelu", {x}, {{"approximate", std::string("tanh")}}));
}

bool fuse_gelu_at(Rewriter& graph, const Node& root) {
  if (!yields_fast_float(graph, root)) return false;
  const Polynomial formula = expand(graph, root);
  return fuse_exact_form(graph, formula) || fuse_tanh_form(graph, formula);
}

}  // namespace

int fuse_gelu(Graph& graph) { return Rewriter::run(graph, {fuse_gelu_at}); }

}  // namespace burnish
