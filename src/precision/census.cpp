#include "precision/census.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "ir/walk.h"
#include "ops/infer.h"
#include "ops/op.h"
#include "precision/layers.h"

namespace burnish {
namespace {

constexpr std::string_view kProducts[] = {
    "Conv",          "ConvInteger", "ConvTranspose",   "GRU", "Gemm", "LSTM",
    "MatMulInteger", "MatMul",      "ScaledAttention", "RNN"};

// Stands for a size that depends on the data, such as a count of boxes.
constexpr int64_t kAssumedSize = 16;

std::optional<Type> with_sizes_assumed(Type type) {
  if (!type.shape) return std::nullopt;
  for (Dim& size : *type.shape) {
    if (!size.is_constant()) size = kAssumedSize;
  }
  return type;
}

double multiply_adds(const Graph& graph, const Node& node) {
  if (std::ranges::count(kProducts, node.op) == 0) return 0;
  std::vector<Type> types;
  for (const auto* ids : {&node.inputs, &node.outputs}) {
    for (const ValueId id : *ids) {
      const std::optional<Type> type = id == kNoValue ? Type() : with_sizes_assumed(graph[id].type);
      if (!type) return 0;
      types.push_back(*type);
    }
  }
  std::vector<const Type*> inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    inputs.push_back(node.has_input(i) ? &types[i] : nullptr);
  }
  const std::vector<const Tensor*> constants(inputs.size());
  return op_of(node).flops({node, inputs, constants, std::span(types).subspan(inputs.size())}) / 2;
}

// `sized` is `graph` with more sizes known. A branch that cannot run at those has been emptied.
void count_in(const Graph& graph, const Graph& sized, std::vector<std::vector<double>>& counts) {
  const bool runs = sized.nodes.size() == graph.nodes.size();
  std::vector<double>& own = counts.emplace_back(graph.nodes.size());
  for (size_t i = 0; runs && i < own.size(); ++i) own[i] = multiply_adds(sized, sized.nodes[i]);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const std::vector<Graph>& bodies = graph.nodes[i].bodies;
    for (size_t body = 0; body < bodies.size(); ++body) {
      count_in(bodies[body], runs ? sized.nodes[i].bodies[body] : Graph(), counts);
    }
  }
}

// The type that a value was rounded to, whatever has moved its elements since.
DType rounded_to(const Graph& graph, const std::vector<int>& producers, ValueId id) {
  while (producers[id] >= 0) {
    const Node& node = graph.nodes[producers[id]];
    if (node.op == "RoundToBytes") return DType::kUint8;
    if (node.op == "DequantizeLinear" || node.op == "Cast") return graph[node.inputs[0]].type.dtype;
    if (node.op != "Transpose" && op_of(node).kind != OpKind::kView) break;
    id = node.inputs[0];
  }
  return graph[id].type.dtype;
}

}  // namespace

std::vector<std::vector<double>> count_multiply_adds(const Graph& graph,
                                                     std::span<const Tensor> sample) {
  Graph sized = graph;
  for (size_t i = 0; i < sample.size(); ++i) sized[graph.inputs[i]].type = type_of(sample[i]);
  infer_types(sized);
  std::vector<std::vector<double>> counts;
  count_in(graph, sized, counts);
  return counts;
}

Census take_census(const Graph& graph, std::span<const Tensor> sample) {
  const std::vector<std::vector<double>> work = count_multiply_adds(graph, sample);
  const std::vector<const Graph*> graphs = graphs_in(graph);
  Census census;
  for (size_t part = 0; part < graphs.size(); ++part) {
    const std::vector<int> producers = find_producers(*graphs[part]);
    for (size_t index = 0; index < work[part].size(); ++index) {
      const double count = work[part][index];
      if (count == 0) continue;
      const Node& node = graphs[part]->nodes[index];
      const DType a = rounded_to(*graphs[part], producers, node.inputs[0]);
      const DType b = rounded_to(*graphs[part], producers, node.inputs[1]);
      census.total += count;
      if (size_of(a) == 1 && size_of(b) == 1) census.int8 += count;
      if (a == DType::kBFloat16 && b == DType::kBFloat16) census.bfloat16 += count;
    }
  }
  return census;
}

bool computes_in_16_bits(const Graph& graph) {
  const auto gives_half = [](const Graph& part, const Node& node) {
    return std::ranges::any_of(
        node.outputs, [&](ValueId id) { return id != kNoValue && is_half(part[id].type); });
  };
  return count_nodes(graph, gives_half) > 0;
}

bool is_quantized(const Graph& graph) {
  const auto handles_bytes = [](const Graph& /*part*/, const Node& node) {
    return node.op == "QuantizeLinear" || node.op == "DequantizeLinear";
  };
  return count_nodes(graph, handles_bytes) > 0;
}

bool has_16_bit_weights(const Graph& graph) {
  const auto reads_half = [](const Graph& part, const Node& node) {
    return std::ranges::any_of(
        node.inputs, [&](ValueId id) { return part.constant(id) && is_half(part[id].type); });
  };
  return count_nodes(graph, reads_half) > 0;
}

}  // namespace burnish
