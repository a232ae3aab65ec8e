// Float arithmetic in a normal form, so that one comparison covers every order and grouping in
// which a formula can be written.
#pragma once

#include <map>
#include <vector>

#include "passes/rewriter.h"

namespace burnish {

// A sorted list of values to multiply. It is empty for the constant term.
using Factors = std::vector<ValueId>;
using Polynomial = std::map<Factors, double>;

// What `root` computes, with the Add, Sub, Mul, Div and Pow nodes that serve it alone multiplied
// out. All other values are the variables. Empty if `root` is not such a node.
Polynomial expand(const Rewriter& graph, const Node& root);
// The same for a value, which may itself be a variable.
Polynomial expand(const Rewriter& graph, ValueId id);

// The same terms, with coefficients that agree as far as constants of `dtype` do.
bool is_about(const Polynomial& polynomial, const Polynomial& exact, DType dtype);

// A product of two values, one of them an activation that nothing else reads.
struct Gated {
  ValueId x = kNoValue;
  const Node* gate = nullptr;
  DType dtype = DType::kFloat32;

  Factors factors() const;
};

// The first term of `polynomial` that is such a product, with `op` as its activation.
std::optional<Gated> find_gated(const Rewriter& graph, const Polynomial& polynomial,
                                std::string_view op);

}  // namespace burnish
