#include <optional>
#include <utility>

#include "lower/links.h"
#include "lower/lower.h"
#include "ops/axes.h"
#include "ops/lowered.h"

namespace burnish {
namespace {

// If `node` is `op` of a float value and one constant for each of its channels, which input that
// value is.
std::optional<size_t> varying_side(const Graph& graph, const Node* node, std::string_view op) {
  if (!node || node->op != op) return std::nullopt;
  for (const size_t side : {0, 1}) {
    const Type& type = graph[node->inputs[side]].type;
    if (type.dtype == DType::kFloat32 &&
        is_per_column(graph.constant(node->inputs[1 - side]), type))
      return side;
  }
  return std::nullopt;
}

bool joins_channels(const Graph& graph, const Node* node) {
  if (!node || node->op != "Concat") return false;
  const int rank = graph[node->outputs[0]].type.rank();
  return normalize_axis(node->attributes.get<int64_t>("axis"), rank) == rank - 1;
}

}  // namespace

void fuse_affines(Graph& graph) {
  const Links links(graph);
  for (Node& mul : graph.nodes) {
    const auto scaled = varying_side(graph, &mul, "Mul");
    Node* add = scaled ? links.only_reader(mul.outputs[0]) : nullptr;
    const auto shifted = varying_side(graph, add, "Add");
    if (!shifted || add->inputs[*shifted] != mul.outputs[0]) continue;

    const ValueId x = mul.inputs[*scaled];
    Node affine = {"cpu.Affine", {mul.inputs[1 - *scaled], add->inputs[1 - *shifted], x}};
    std::vector<Node*> parts = {&mul, add};
    if (Node* concat = links.private_producer(x); joins_channels(graph, concat)) {
      affine.inputs.pop_back();
      affine.inputs.insert(affine.inputs.end(), concat->inputs.begin(), concat->inputs.end());
      parts.insert(parts.begin(), concat);
    }
    Node* next = links.only_reader(add->outputs[0]);
    if (const auto activation = next ? Activation::of(graph, *next) : std::nullopt) {
      activation->write(affine.attributes);
      parts.push_back(next);
    }
    affine.outputs = parts.back()->outputs;
    for (Node* part : parts) affine.merge_origins(std::exchange(*part, {}));
    *parts.back() = std::move(affine);
  }
  erase_emptied_nodes(graph);
}

}  // namespace burnish
