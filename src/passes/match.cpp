#include "passes/match.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "passes/constants.h"

namespace burnish {

bool same_shape(const Rewriter& graph, ValueId a, ValueId b) {
  return graph.type(a).shape && graph.type(a).shape == graph.type(b).shape;
}

bool keeps_shape(const Rewriter& graph, ValueId x, ValueId other) {
  const Type& kept = graph.type(x);
  const Type& stretched = graph.type(other);
  if (stretched.rank() == 0) return true;
  if (!stretched.shape || stretched.rank() > kept.rank()) return false;
  return std::equal(stretched.shape->rbegin(), stretched.shape->rend(), kept.shape->rbegin(),
                    [](const Dim& size, const Dim& own) { return broadcast(own, size) == own; });
}

bool yields_float32(const Rewriter& graph, const Node& node) {
  return node.outputs[0] != kNoValue && graph.type(node.outputs[0]).dtype == DType::kFloat32;
}

bool yields_fast_float(const Rewriter& graph, const Node& node) {
  return yields_float32(graph, node) ||
         (node.outputs[0] != kNoValue && graph.type(node.outputs[0]).dtype == DType::kFloat16);
}

bool is_about(double value, double exact, DType dtype) {
  // A coefficient may be the product of two rounded constants.
  const double tolerance = dtype == DType::kFloat16 ? 0x1p-10 : 4e-6;
  return std::abs(value - exact) <= tolerance * std::abs(exact);
}

bool are_private(const Rewriter& graph, std::span<const Node* const> nodes, const Node& root) {
  const std::set<const Node*> members(nodes.begin(), nodes.end());
  return std::ranges::all_of(members, [&](const Node* node) {
    const ValueId id = node->outputs[0];
    auto reads = std::ranges::count(root.inputs, id);
    for (const Node* reader : members) reads += std::ranges::count(reader->inputs, id);
    return reads == graph.uses(id) && !graph.has_side_readers(*node);
  });
}

std::optional<ScalarOperation> as_scalar_operation(const Rewriter& graph, const Node& node) {
  const int orders = node.op == "Add" || node.op == "Mul" ? 2 : 1;
  for (int side = 0; side < orders; ++side) {
    const ValueId operand = node.input(side);
    const ValueId other = node.input(1 - side);
    const std::optional<double> scalar = scalar_value(graph, other);
    if (scalar && keeps_shape(graph, operand, other)) return ScalarOperation{operand, *scalar};
  }
  return std::nullopt;
}

std::optional<ScalarOperation> as_scaling(const Rewriter& graph, const Node& node) {
  if (node.op != "Mul" && node.op != "Div") return std::nullopt;
  std::optional<ScalarOperation> scaling = as_scalar_operation(graph, node);
  if (scaling && node.op == "Div") scaling->scalar = 1 / scaling->scalar;
  return scaling;
}

}  // namespace burnish
