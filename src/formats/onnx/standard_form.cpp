#include "formats/onnx/standard_form.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/expression.h"
#include "formats/onnx/operators.h"
#include "ops/axes.h"
#include "ops/custom.h"
#include "ops/suppression.h"

namespace burnish::onnx {
namespace {

// Each spelling gives the value of the last node that it emitted.

Expr spell_silu(const Node& /*node*/, Emitter& emit) {
  return emit.input(0) * emit.input(0)("Sigmoid");
}

Expr spell_attention(const Node& node, Emitter& emit) {
  const Expr k = emit.input(1);
  Ints order = all_axes(k.rank());
  std::swap(order[order.size() - 2], order.back());
  Expr scores = emit.input(0)("MatMul", {k.transpose(order)}) * node.attributes.get<float>("scale");
  if (node.has_input(3)) scores = scores + emit.input(3);
  Expr weights = scores("Softmax");
  if (node.attributes.get<int64_t>("zero_masked_rows", 0) != 0) {
    weights = where(weights("IsNaN"), weights.like(0), weights);
  }
  return weights("MatMul", {emit.input(2)});
}

Expr spell_round_to_bytes(const Node& node, Emitter& emit) {
  const Expr x = emit.input(0);
  const Ints axes = {node.attributes.get<int64_t>("axis", -1)};
  const Expr low = x.reduce("ReduceMin", axes)("Min", {x.like(0)});
  const Expr step = (x.reduce("ReduceMax", axes)("Max", {x.like(0)}) - low) / 255;
  const Expr scale = where(step("Equal", {x.like(0)}), x.like(1), step);
  const Expr zero = (-low / scale)("Round");
  return (((x / scale)("Round") + zero)("Clip", {x.like(0), x.like(255)}) - zero) * scale;
}

struct Spelling {
  std::string_view op;
  Expr (*spell)(const Node&, Emitter&);
};

constexpr Spelling kSpellings[] = {
    {"RoundToBytes", spell_round_to_bytes},
    {"ScaledAttention", spell_attention},
    {"Silu", spell_silu},
};

// Attributes that promise nothing that the written graph does not.
constexpr std::pair<std::string_view, std::string_view> kRedundant[] = {
    {"RandomNormalLike", "stream"},
    {"RandomUniformLike", "stream"},
    {"Range", "stash_type"},
    {"TopK", "heap_order"},
};

// The standard calls it optional, but ONNX Runtime refuses a layer without it.
void state_hidden_size(const Graph& graph, Node& node) {
  if (node.op != "LSTM" && node.op != "GRU" && node.op != "RNN") return;
  if (const std::optional<Shape> shape = graph[node.inputs[2]].type.static_shape()) {
    node.attributes.set("hidden_size", shape->back());
  }
}

void check_standard(const Graph& graph, const Node& node) {
  if (find_custom_op(node.op)) return;
  const Operator* entry = find_operator(node.op);
  if (!entry) unsupported("{} has no equivalent in ONNX", describe(graph, node));
  for (const auto& attribute : node.attributes) {
    // The writer needs that one to tell a Loop's inputs apart.
    if (entry->has_attribute(attribute.first) || attribute.first == "carried") continue;
    unsupported("{} has the setting '{}', which ONNX lacks", describe(graph, node),
                attribute.first);
  }
}

// What came after the opset that most engines run, or only with this attribute.
struct Novelty {
  std::string_view op;
  int64_t opset = 0;
  std::string_view attribute;
};

constexpr int64_t kUsualOpset = 21;
constexpr Novelty kNovelties[] = {
    {"DequantizeLinear", 23, "output_dtype"},
    {"QuantizeLinear", 23, "precision"},
    {"BitCast", 26},
    {"CumProd", 26},
    {"LinearAttention", 27},
    {"Expm1", 29},
    {"Log1p", 29},
};

// Before opset 22, shape inference counts the last window of a pool even if it starts in the
// padding.
bool may_drop_a_window(const Node& node) {
  if (!node.op.ends_with("Pool") || node.attributes.get<int64_t>("ceil_mode", 0) == 0) return false;
  const auto& kernel = node.attributes.get<Ints>("kernel_shape");
  const size_t rank = kernel.size();
  const Ints strides = node.attributes.get<Ints>("strides", Ints(rank, 1));
  const Ints pads = node.attributes.get<Ints>("pads", Ints(2 * rank, 0));
  for (size_t i = 0; i < std::min({rank, strides.size(), pads.size() / 2}); ++i) {
    if (pads[rank + i] + strides[i] > kernel[i]) return true;
  }
  return false;
}

}  // namespace

void make_standard(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.origins.empty()) node.origins = {{node.op, node.op}};
    if (node.op == kGroupedSuppression) {
      for (size_t i = 0; i < node.outputs.size(); ++i)
        graph.nodes.push_back(suppression_in(node, i));
      continue;
    }
    const Spelling* spelling = std::ranges::find(kSpellings, node.op, &Spelling::op);
    if (spelling != std::end(kSpellings)) {
      Emitter emit(graph, node);
      spelling->spell(node, emit);
      graph.nodes.back().outputs = node.outputs;
      continue;
    }
    for (const auto& [op, attribute] : kRedundant) {
      if (node.op == op) node.attributes.erase(attribute);
    }
    state_hidden_size(graph, node);
    check_standard(graph, node);
    for (Graph& body : node.bodies) make_standard(body);
    graph.nodes.push_back(std::move(node));
  }
}

int64_t required_opset(const Graph& graph) {
  int64_t opset = kUsualOpset;
  for (const Node& node : graph.nodes) {
    for (const auto& [op, since, attribute] : kNovelties) {
      const bool applies = node.op == op && (attribute.empty() || node.attributes.has(attribute));
      if (applies) opset = std::max(opset, since);
    }
    if (may_drop_a_window(node)) opset = std::max<int64_t>(opset, 22);
    if (node.op == "Range") {
      const DType dtype = graph[node.inputs[0]].type.dtype;
      if (is_float(dtype) && size_of(dtype) == 2) opset = std::max<int64_t>(opset, 27);
    }
    for (const Graph& body : node.bodies) opset = std::max(opset, required_opset(body));
  }
  return opset;
}

}  // namespace burnish::onnx
