#include <algorithm>
#include <optional>
#include <utility>

#include "base/format.h"
#include "ir/elements.h"
#include "lower/links.h"
#include "lower/lower.h"
#include "ops/axes.h"
#include "ops/op.h"
#include "ops/reshape.h"

namespace burnish {
namespace {

// A value as one run of each of `source`'s rows.
struct Cut {
  ValueId source = kNoValue;
  int64_t row = 0;
  Range run;
};

std::optional<Cut> find_cut(const Graph& graph, const Links& links, ValueId value) {
  const Node* node = links.producer(value);
  while (node && op_of(*node).kind == OpKind::kView) {
    value = node->inputs[0];
    node = links.producer(value);
  }
  if (!node || (node->op != "Split" && node->op != "Gather")) return std::nullopt;
  const Type& whole = graph[node->inputs[0]].type;
  if (!whole.shape) return std::nullopt;
  const int axis = normalize_axis(node->attributes.get<int64_t>("axis", 0), whole.rank());
  const auto row = to_constants({whole.shape->begin() + axis, whole.shape->end()});
  if (!row || element_count(*row) == 0) return std::nullopt;

  Range along;
  if (node->op == "Gather") {
    const Tensor* index = graph.constant(node->inputs[1]);
    if (!index || index->size() != 1) return std::nullopt;
    along.begin = to_ints(*index)[0];
    if (along.begin < 0 || along.begin >= row->front()) return std::nullopt;
    along.end = along.begin + 1;
  } else {
    for (const ValueId part : node->outputs) {
      if (part == kNoValue || !graph[part].type.shape) return std::nullopt;
      const Dim& size = (*graph[part].type.shape)[axis];
      if (!size.is_constant()) return std::nullopt;
      along = {along.end, along.end + size.value()};
      if (part == value) break;
    }
  }
  const int64_t inner = element_count(*row) / row->front();
  return Cut{node->inputs[0], element_count(*row), {along.begin * inner, along.end * inner}};
}

// Gives the Reshape that lets `attention` read one operand in place, and points it there.
std::optional<Node> read_in_place(Graph& graph, const Links& links, Node& attention, size_t index) {
  const char name = "qkv"[index];
  const Ints& perm = attention.attributes.get<Ints>(cat("{}_perm", name));
  const std::optional<Cut> cut = find_cut(graph, links, attention.inputs[index]);
  if (!cut || perm[1] != 2 || perm[3] != 3) return std::nullopt;
  Type type = graph[attention.inputs[index]].type;
  Dims& dims = type.shape.value();
  if (!dims[3].is_constant() || dims[2] * dims[3] != cut->run.size() || cut->run.size() == 0)
    return std::nullopt;
  const int64_t features = dims[3].value();
  if (cut->row % features != 0 || cut->run.begin % features != 0) return std::nullopt;

  dims[2] = cut->row / features;
  const std::optional<Ints> target = reshape_target(*graph[cut->source].type.shape, dims);
  if (!target) return std::nullopt;
  attention.inputs[index] = graph.add_value(graph[cut->source].name, type);
  attention.attributes.set(cat("{}_heads", name),
                           Ints{cut->run.begin / features, cut->run.end / features});
  return Node{"Reshape",
              {cut->source, graph.add_constant("ints", ints_tensor(*target))},
              {attention.inputs[index]},
              {},
              attention.origins};
}

}  // namespace

void read_heads_in_place(Graph& graph) {
  const Links links(graph);
  std::vector<Node> nodes;
  for (Node node : graph.nodes) {
    for (size_t index = 0; index < 3 && node.op == "cpu.Attention"; ++index) {
      if (auto reshape = read_in_place(graph, links, node, index))
        nodes.push_back(std::move(*reshape));
    }
    nodes.push_back(std::move(node));
  }
  if (nodes.size() == graph.nodes.size()) return;
  graph.nodes = std::move(nodes);
  erase_unread_movements(graph);
}

}  // namespace burnish
