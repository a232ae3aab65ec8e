// Computes ahead of time what depends on no input, unless the model would grow.
//
//   const w: float32[64,32]
//   t = Transpose(w)            =>   const t: float32[32,64]
//   y = MatMul(x, t)                 y = MatMul(x, t)
#include <algorithm>
#include <map>
#include <vector>

#include "ops/op.h"
#include "passes/constants.h"
#include "passes/passes.h"

namespace burnish {
namespace {

struct Footprint {
  int64_t elements = 0;
  int64_t bytes = 0;

  void add(DType dtype, int64_t size) {
    elements += size;
    bytes += size * static_cast<int64_t>(size_of(dtype));
  }
};

// The constants that nothing else reads. Slices that share one mostly divide it among them, as when
// an exporter reorders the gates of an LSTM, so each of them is credited with a share.
Footprint freed_by_folding(const Rewriter& graph, const Node& node) {
  std::map<ValueId, int> reads;
  Footprint freed;
  for (const ValueId id : node.inputs) {
    if (id == kNoValue) continue;
    const int64_t size = graph.constant(id)->size();
    if (++reads[id] == graph.uses(id)) {
      freed.add(graph.type(id).dtype, size);
    } else if (node.op == "Slice") {
      freed.add(graph.type(id).dtype, size / graph.uses(id));
    }
  }
  return freed;
}

// 16-bit weights may widen to float32, as kernels need them so. 8-bit ones stay as they are.
bool would_bloat(const Rewriter& graph, const Node& node) {
  Footprint made;
  for (const ValueId id : node.outputs) {
    if (id == kNoValue) continue;
    const std::optional<int64_t> size = static_size(graph.type(id));
    if (!size) return true;
    made.add(graph.type(id).dtype, *size);
  }
  if (made.elements <= kSmallConstant) return false;
  const Footprint freed = freed_by_folding(graph, node);
  return made.elements > freed.elements + kSmallConstant ||
         made.bytes > 2 * freed.bytes + kSmallConstant * sizeof(float);
}

// The reference evaluation is slow. Beyond this the fast kernels do better, even on every run.
bool would_take_long(const Rewriter& graph, const Node& node) {
  constexpr double kMaxFlops = 2e9;
  const Op& op = op_of(node);
  if (!op.flops) return false;
  std::vector<const Type*> inputs;
  std::vector<const Tensor*> constants;
  std::vector<Type> outputs;
  for (const ValueId id : node.inputs) {
    inputs.push_back(id == kNoValue ? nullptr : &graph.type(id));
    constants.push_back(graph.constant(id));
  }
  for (const ValueId id : node.outputs) outputs.push_back(id == kNoValue ? Type() : graph.type(id));
  return op.flops({node, inputs, constants, outputs}) > kMaxFlops;
}

bool fold_node(Rewriter& graph, const Node& root) {
  const auto is_known = [&](ValueId id) { return id == kNoValue || graph.constant(id); };
  if (!std::ranges::all_of(root.inputs, is_known)) return false;
  // This is how exporters share a weight, and it stays shared.
  if (root.op == "Identity") return graph.replace(root.inputs[0]);
  // However small, quantized filters stay so for the int8 kernels.
  if (root.op == "DequantizeLinear" && graph.type(root.inputs[0]).rank() >= 2) return false;
  if (would_bloat(graph, root) || would_take_long(graph, root)) return false;
  return replace_by_results(graph, root);
}

}  // namespace

int fold_constants(Graph& graph) { return Rewriter::run(graph, {fold_node}); }

}  // namespace burnish
