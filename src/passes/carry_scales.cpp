// Frameworks leave out the rounding after an operator that only picks or moves elements, since it
// would change nothing. A product needs to see it, to run on the int8 kernels.
//
//   a = DequantizeLinear(x, s, z)        a = DequantizeLinear(x, s, z)
//   b = MaxPool(a)                       b = MaxPool(a)
//                                  =>    c = DequantizeLinear(QuantizeLinear(b, s, z), s, z)
//   y = Conv(b, DequantizeLinear(...))   y = Conv(c, DequantizeLinear(...))
#include <algorithm>
#include <cmath>

#include "passes/constants.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace burnish {
namespace {

constexpr std::string_view kPickers[] = {"Flatten", "MaxPool", "Relu",      "Reshape",
                                         "Slice",   "Squeeze", "Transpose", "Unsqueeze"};
constexpr int kMaxPickers = 8;

// The DequantizeLinear on whose levels `id` lies, if pickers come between.
const Node* distant_widening(const Rewriter& graph, ValueId id) {
  for (int step = 0; step <= kMaxPickers; ++step) {
    const Node* node = graph.producer(id);
    if (node && node->op == "DequantizeLinear") return step > 0 ? node : nullptr;
    if (!node || std::ranges::count(kPickers, node->op) == 0) break;
    id = node->inputs[0];
  }
  return nullptr;
}

bool carry(Rewriter& graph, const Node& root) {
  if (root.op != "Conv" && root.op != "Gemm" && root.op != "MatMul") return false;
  const Node* weights = graph.producer(root.inputs[1], "DequantizeLinear");
  if (!yields_float32(graph, root) || !weights || !graph.constant(weights->inputs[0])) return false;
  const Node* source = distant_widening(graph, root.inputs[0]);
  if (!source || !source->has_input(2) || size_of(graph.type(source->inputs[0]).dtype) != 1) {
    return false;
  }
  const ValueId scale = source->inputs[1];
  const ValueId zero = source->inputs[2];
  const auto step = static_cast<float>(scalar_value(graph, scale).value_or(0));
  if (step < 0 || !std::isnormal(step) || graph.type(scale).dtype != DType::kFloat32) return false;

  std::vector<ValueId> inputs = root.inputs;
  const ValueId levels = graph.add("QuantizeLinear", {inputs[0], scale, zero});
  inputs[0] = graph.add("DequantizeLinear", {levels, scale, zero});
  return graph.replace(graph.rebuild(root, std::move(inputs), root.attributes));
}

// A grid of under 8 bits brings a Clip, and a product's epilogue has room for one activation.
bool drop_relu(Rewriter& graph, const Node& root) {
  const Node* relu = root.op == "Clip" ? graph.producer(root.inputs[0], "Relu") : nullptr;
  if (!relu || !root.has_input(1) || !(scalar_value(graph, root.inputs[1]).value_or(-1) >= 0)) {
    return false;
  }
  std::vector<ValueId> inputs = root.inputs;
  inputs[0] = relu->inputs[0];
  return graph.replace(graph.rebuild(root, std::move(inputs), root.attributes));
}

}  // namespace

int carry_scales(Graph& graph) { return Rewriter::run(graph, {carry, drop_relu}); }

}  // namespace burnish
