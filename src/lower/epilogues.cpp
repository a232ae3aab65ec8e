#include <algorithm>
#include <utility>

#include "base/format.h"
#include "lower/binding.h"
#include "lower/links.h"
#include "lower/lower.h"
#include "ops/lowered.h"

namespace burnish {
namespace {

constexpr size_t kBias = 2;

// A clip is free in registers. Others are applied to a tile's short rows, which saves a trip
// through memory but may run the function less well than a pass over the whole tensor does.
bool takes_activation(const Graph& graph, const Node& product, const Node& next, Decider& decider) {
  Node both = product;
  both.merge_origins(next);
  Activation::of(graph, next)->write(both.attributes);
  return decider.decide({cat("activation({})", kernel_key({graph, both, active_isa()})),
                         {"fused", "separate"},
                         both.origins}) == "fused";
}

// A Gemm takes only matrices, so exporters flatten its input and restore the axes afterwards, which
// would hide all that follows. cpu.Dense takes any rank.
bool skip_reshapes(const Graph& graph, const Node* before, Node& product, const Node& next) {
  if (product.op != "cpu.Dense" || product.has_input(kResidual)) return false;
  if (!before || before->op != "Reshape" || next.op != "Reshape") return false;
  const Type& whole = graph[before->inputs[0]].type;
  const Type& flat = graph[product.inputs[0]].type;
  if (whole.rank() < 1 || flat.rank() < 1 || whole.shape->back() != flat.shape->back())
    return false;
  Dims result = *whole.shape;
  result.back() = graph[product.outputs[0]].type.shape.value().back();
  if (graph[next.outputs[0]].type.shape != result) return false;
  product.inputs[0] = before->inputs[0];
  return true;
}

// Adds the work of `next`, the only reader of its result, to `product`, if it can take it.
bool absorb(Graph& graph, Node& product, const Node& next, Decider& decider) {
  if (product.attributes.has("activation")) return false;
  const ValueId sum = product.outputs[0];
  if (const auto activation = Activation::of(graph, next); activation && next.inputs[0] == sum) {
    if (activation->kind != Activation::kClip && !takes_activation(graph, product, next, decider)) {
      return false;
    }
    activation->write(product.attributes);
    return true;
  }
  if (next.op != "Add" || product.has_input(kResidual)) return false;

  const ValueId other = next.inputs[next.inputs[0] == sum ? 1 : 0];
  const Tensor* constant = graph.constant(other);
  if (!product.has_input(kBias) && is_per_column(constant, graph[sum].type)) {
    product.inputs.resize(kBias + 1);
    product.inputs[kBias] =
        graph.add_constant(graph[other].name, constant->reshaped({constant->size()}));
    return true;
  }
  if (graph[sum].type.shape && graph[sum].type.shape == graph[other].type.shape) {
    product.inputs.resize(kResidual + 1, kNoValue);
    product.inputs[kResidual] = other;
    return true;
  }
  return false;
}

}  // namespace

void fuse_epilogues(Graph& graph, Decider& decider) {
  const std::vector<int> uses = count_uses(graph);
  const std::vector<int> producers = find_producers(graph);
  bool has_skipped = false;
  for (Node& node : graph.nodes) {
    // The later product first: it leaves the other where it was.
    std::vector<int> products;
    for (const ValueId input : node.inputs) {
      if (input == kNoValue || uses[input] != 1 || producers[input] < 0) continue;
      const std::string& op = graph.nodes[producers[input]].op;
      if (op == "cpu.Conv" || op == "cpu.Dense") products.push_back(producers[input]);
    }
    std::ranges::sort(products, std::greater());
    for (const int index : products) {
      Node& product = graph.nodes[index];
      const int source = producers[product.inputs[0]];
      if (skip_reshapes(graph, source < 0 ? nullptr : &graph.nodes[source], product, node)) {
        has_skipped = true;
      } else if (!absorb(graph, product, node, decider)) {
        continue;
      }
      // The product moves down to this node's place, where the residual is sure to exist.
      product.outputs = node.outputs;
      product.merge_origins(node);
      node = std::exchange(product, {});
      break;
    }
  }
  erase_emptied_nodes(graph);
  if (has_skipped) erase_unread_movements(graph);
}

}  // namespace burnish
