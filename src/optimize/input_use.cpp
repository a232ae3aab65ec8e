#include "optimize/input_use.h"

#include <algorithm>
#include <vector>

#include "ops/axes.h"
#include "ops/op.h"

namespace burnish {
namespace {

// Whether the node's outputs hold elements of its input `slot`, unchanged in value.
bool carries_elements(const Node& node, size_t slot) {
  if (node.op == "Concat" || node.op == "Cast") return true;
  if (node.op == "Where") return slot > 0;
  const OpKind kind = op_of(node).kind;
  return slot == 0 && (kind == OpKind::kView || kind == OpKind::kMovement);
}

std::optional<int64_t> indexed_rows(const Graph& graph, const Node& node, size_t slot) {
  if (slot != 1 || (node.op != "Gather" && node.op != "GatherElements")) return std::nullopt;
  const Type& table = graph[node.inputs[0]].type;
  if (!table.shape) return 1;
  const Dim& rows =
      (*table.shape)[normalize_axis(node.attributes.get<int64_t>("axis", 0), table.rank())];
  // Of a table whose size is open, only the first row is sure to exist.
  return rows.is_constant() ? rows.value() : 1;
}

void follow_elements(const Graph& graph, ValueId input, InputUse& use) {
  std::vector<bool> reached(graph.values.size());
  reached[input] = true;
  for (const Node& node : graph.nodes) {
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (!node.has_input(slot) || !reached[node.inputs[slot]]) continue;
      use.decides_shapes |= op_of(node).is_shape_input(slot);
      if (const std::optional<int64_t> rows = indexed_rows(graph, node, slot)) {
        use.table_rows = std::min(*rows, use.table_rows.value_or(*rows));
      }
      if (!carries_elements(node, slot)) continue;
      for (const ValueId output : node.outputs) {
        if (output != kNoValue) reached[output] = true;
      }
    }
  }
}

void find_dictated_sizes(const Graph& graph, ValueId input, InputUse& use) {
  const Type& type = graph[input].type;
  for (const Node& node : graph.nodes) {
    const Tensor* weights = graph.constant(node.input(1));
    if (!weights || weights->rank() < 2 || graph[node.inputs[0]].type.shape != type.shape) continue;
    const Shape& shape = weights->shape();
    if (node.op == "Conv") {
      use.sizes.emplace(1, shape[1] * node.attributes.get<int64_t>("group", 1));
    } else if (node.op == "MatMul") {
      use.sizes.emplace(type.rank() - 1, shape[shape.size() - 2]);
    } else if (node.op == "Gemm" && node.attributes.get<int64_t>("transA", 0) == 0) {
      use.sizes.emplace(1, shape[node.attributes.get<int64_t>("transB", 0) == 0 ? 0 : 1]);
    }
  }
}

}  // namespace

InputUse find_use(const Graph& graph, ValueId input) {
  InputUse use;
  follow_elements(graph, input, use);
  find_dictated_sizes(graph, input, use);
  return use;
}

}  // namespace burnish
