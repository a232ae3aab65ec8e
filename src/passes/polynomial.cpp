#include "passes/polynomial.h"

#include <algorithm>
#include <iterator>

#include "passes/constants.h"
#include "passes/match.h"

namespace burnish {
namespace {

// Enough for any spelling of an activation. They bound the time and the recursion.
constexpr int kMaxNodes = 10;
constexpr size_t kMaxTerms = 4;

Polynomial sum(Polynomial a, const Polynomial& b, double sign) {
  for (const auto& [factors, coefficient] : b) a[factors] += sign * coefficient;
  return a;
}

Polynomial product(const Polynomial& a, const Polynomial& b) {
  Polynomial result;
  for (const auto& [left, left_coefficient] : a) {
    for (const auto& [right, right_coefficient] : b) {
      Factors factors;
      std::ranges::merge(left, right, std::back_inserter(factors));
      result[factors] += left_coefficient * right_coefficient;
    }
  }
  return result;
}

class Expander {
 public:
  explicit Expander(const Rewriter& graph) : graph_(graph) {}

  Polynomial of(ValueId id) {
    const Node* node = graph_.private_producer(id);
    Polynomial expanded = node ? of(*node) : Polynomial();
    if (expanded.empty() || expanded.size() > kMaxTerms) return {{{id}, 1.0}};
    return expanded;
  }

  Polynomial of(const Node& node) {
    if (node.inputs.size() != 2 || --nodes_left_ < 0) return {};
    if (node.op == "Add") return sum(operand(node, 0), operand(node, 1), 1);
    if (node.op == "Sub") return sum(operand(node, 0), operand(node, 1), -1);
    if (node.op == "Mul") return product(operand(node, 0), operand(node, 1));
    if (node.op != "Div" && node.op != "Pow") return {};

    const std::optional<ScalarOperation> operation = as_scalar_operation(graph_, node);
    if (!operation) return {};
    const Polynomial base = of(operation->operand);
    if (node.op == "Div") return product(base, {{{}, 1 / operation->scalar}});
    if (operation->scalar == 2) return product(base, base);
    return operation->scalar == 3 ? product(product(base, base), base) : Polynomial();
  }

 private:
  Polynomial operand(const Node& node, int side) {
    const ValueId id = node.inputs[side];
    const std::optional<double> scalar = scalar_value(graph_, id);
    if (scalar && keeps_shape(graph_, node.inputs[1 - side], id)) return {{{}, *scalar}};
    return of(id);
  }

  const Rewriter& graph_;
  int nodes_left_ = kMaxNodes;
};

}  // namespace

Polynomial expand(const Rewriter& graph, const Node& root) { return Expander(graph).of(root); }

Polynomial expand(const Rewriter& graph, ValueId id) { return Expander(graph).of(id); }

bool is_about(const Polynomial& polynomial, const Polynomial& exact, DType dtype) {
  return std::ranges::equal(polynomial, exact, [&](const auto& a, const auto& b) {
    return a.first == b.first && is_about(a.second, b.second, dtype);
  });
}

Factors Gated::factors() const {
  return {std::min(x, gate->outputs[0]), std::max(x, gate->outputs[0])};
}

std::optional<Gated> find_gated(const Rewriter& graph, const Polynomial& polynomial,
                                std::string_view op) {
  for (const auto& [factors, coefficient] : polynomial) {
    if (factors.size() != 2) continue;
    for (const int side : {0, 1}) {
      const Node* gate = graph.private_producer(factors[side], op);
      if (gate) return Gated{factors[1 - side], gate, graph.type(factors[side]).dtype};
    }
  }
  return std::nullopt;
}

}  // namespace burnish
