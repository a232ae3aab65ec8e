// The kernels compute in float32, whatever the model stores.
#include <algorithm>
#include <utility>

#include "base/math.h"
#include "lower/conversions.h"
#include "lower/expansion.h"
#include "lower/lower.h"
#include "ops/custom.h"
#include "ops/op.h"

namespace burnish {
namespace {

// Each 16-bit value exists as the model has it, in float32, or both. Casts come when needed.
class Widener {
 public:
  explicit Widener(Graph& graph)
      : graph_(graph), wide_(graph.values.size(), kNoValue), pending_(graph.values.size(), -1) {}

  void add(Node node) {
    const bool widens = should_widen(node);
    for (ValueId& id : node.inputs) {
      if (!is_half_value(id)) continue;
      id = widens ? wide(id, node) : narrow(id);
    }
    const std::vector<ValueId> outputs = node.outputs;
    for (ValueId& id : node.outputs) {
      if (widens && is_half_value(id)) id = graph_.add_value(graph_[id].name);
    }
    if (widens) infer_node(graph_, node);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (node.outputs[i] == outputs[i]) continue;
      // An attribute may decide the type, as a Cast's does.
      if (is_half_value(node.outputs[i])) {
        node.outputs[i] = outputs[i];
        continue;
      }
      wide_[outputs[i]] = node.outputs[i];
      pending_[outputs[i]] = std::ssize(graph_.nodes);
    }
    graph_.nodes.push_back(std::move(node));
  }

  ValueId narrow(ValueId id) {
    if (const int64_t producer = std::exchange(pending_[id], -1); producer >= 0) {
      graph_.nodes.push_back({"Cast",
                              {wide_[id]},
                              {id},
                              cast_to(graph_[id].type.dtype),
                              graph_.nodes[producer].origins});
    }
    return id;
  }

 private:
  bool is_half_value(ValueId id) const { return id != kNoValue && is_half(graph_[id].type); }

  bool should_widen(const Node& node) const {
    const Op& op = op_of(node);
    // These mean something else on another type.
    if (op.bodies > 0 || op.takes_sequences || node.op == "BitCast" || node.op == "QuantizeLinear")
      return false;
    if (find_custom_op(node.op)) return false;
    // Moving elements is cheaper while they are narrow.
    const bool computes =
        (op.kind == OpKind::kOther || op.kind == OpKind::kElementwise) && node.op != "Cast";
    return std::ranges::any_of(node.inputs, [&](ValueId id) {
      return is_half_value(id) && (computes || pending_[id] >= 0);
    });
  }

  ValueId wide(ValueId id, const Node& reader) {
    if (wide_[id] == kNoValue)
      wide_[id] = Expansion{graph_, reader}.emit("Cast", {id}, cast_to(DType::kFloat32));
    return wide_[id];
  }

  Graph& graph_;
  std::vector<ValueId> wide_;
  // For a value that so far exists in float32 alone, the node that made it.
  std::vector<int64_t> pending_;
};

}  // namespace

void widen_16_bit_floats(Graph& graph) {
  Widener widener(graph);
  for (Node& node : std::exchange(graph.nodes, {})) widener.add(std::move(node));
  for (const Output& output : graph.outputs) widener.narrow(output.value);
}

void look_up_halves(Graph& graph) {
  std::vector<ValueId> tables(graph.values.size(), kNoValue);
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (casts(graph, &node, DType::kFloat16, DType::kFloat32) && graph.constant(node.inputs[0])) {
      tables[node.outputs[0]] = node.inputs[0];
    } else if (node.op == "Gather" && tables[node.inputs[0]] != kNoValue) {
      const ValueId rows = Expansion{graph, node}.emit(
          node.op, {tables[node.inputs[0]], node.inputs[1]}, node.attributes);
      node = {"Cast", {rows}, node.outputs, cast_to(DType::kFloat32), node.origins};
    }
    graph.nodes.push_back(std::move(node));
  }
  erase_unused_conversions(graph);
}

// In the form of any other quantized layer, from which move_conversions() takes the conversions.
ValueId expand_byte_pool(const Expansion& e) {
  if (e.node.outputs.size() != 1) return kNoValue;
  const ValueId one = e.constant(scalar_tensor(DType::kFloat32, 1));
  const ValueId zero = e.constant(scalar_tensor(e.graph[e.node.inputs[0]].type.dtype, 0));
  const ValueId x = e.emit("DequantizeLinear", {e.node.inputs[0], one, zero});
  return e.emit("QuantizeLinear", {e.emit(e.node.op, {x}, e.node.attributes), one, zero});
}

// A float32 holds the sum of this many products of two bytes exactly, so the depth is cut into such
// runs, which are added up as integers.
ValueId expand_integer_matmul(const Expansion& e) {
  constexpr int64_t kExactDepth = (1 << 24) / (255 * 255);
  constexpr int64_t kMaxRuns = 256;
  if (e.rank(0) < 2 || e.rank(1) < 2) return kNoValue;
  const Dim depth = e.graph[e.node.inputs[1]].type.shape.value()[e.rank(1) - 2];
  const auto has_rank = [&](size_t input) {
    return !e.node.has_input(input) || e.rank(input) >= 0;
  };
  if (!depth.is_constant() || depth == 0 || depth.value() > kMaxRuns * kExactDepth || !has_rank(2))
    return kNoValue;

  const auto centered = [&](size_t operand) {
    const ValueId x = e.derive("Cast", {e.node.inputs[operand]}, cast_to(DType::kFloat32));
    if (!e.node.has_input(operand + 2)) return x;
    ValueId zero = e.derive("Cast", {e.node.inputs[operand + 2]}, cast_to(DType::kFloat32));
    if (operand == 0 && e.rank(2) == 1) zero = e.derive("Unsqueeze", {zero, e.ints({1})});
    return e.derive("Sub", {x, zero});
  };
  const ValueId a = centered(0);
  const ValueId b = centered(1);
  const int64_t runs = ceil_div(depth.value(), kExactDepth);
  ValueId total = kNoValue;
  for (int64_t run = 0; run < runs; ++run) {
    const Range range = share(depth.value(), runs, run);
    const auto part = [&](ValueId x, int64_t axis) {
      return runs == 1 ? x
                       : e.derive("Slice",
                                  {x, e.ints({range.begin}), e.ints({range.end}), e.ints({axis})});
    };
    const ValueId sum =
        e.emit("Cast", {e.emit("MatMul", {part(a, -1), part(b, -2)})}, cast_to(DType::kInt32));
    total = run == 0 ? sum : e.emit("Add", {total, sum});
  }
  return total;
}

}  // namespace burnish
