// Operators that are short formulas over those that have kernels.
#include <utility>

#include "lower/expansion.h"
#include "ops/axes.h"

namespace burnish {
namespace {

ValueId scalar(const Expansion& e, double value) {
  return e.constant(scalar_tensor(DType::kFloat32, value));
}

ValueId square(const Expansion& e, ValueId x) { return e.emit("Mul", {x, x}); }

}  // namespace

ValueId expand_variadic(const Expansion& e) {
  const bool is_sum = e.node.op == "Sum";
  if (e.node.inputs.size() < (is_sum ? 2 : 3)) return kNoValue;
  ValueId result = e.node.inputs[0];
  for (const ValueId next : std::span(e.node.inputs).subspan(1)) {
    result = e.emit(is_sum ? "Add" : e.node.op, {result, next});
  }
  return result;
}

ValueId expand_l2(const Expansion& e) {
  std::vector<ValueId> inputs = e.node.inputs;
  inputs[0] = square(e, inputs[0]);
  return e.emit("Sqrt", {e.emit("ReduceSum", std::move(inputs), e.node.attributes)});
}

ValueId expand_log_softmax(const Expansion& e) {
  const ValueId x = e.node.inputs[0];
  const ValueId axis = e.ints({e.node.attributes.get<int64_t>("axis", -1)});
  const ValueId shifted = e.emit("Sub", {x, e.emit("ReduceMax", {x, axis})});
  const ValueId total = e.emit("ReduceSum", {e.emit("Exp", {shifted}), axis});
  return e.emit("Sub", {shifted, e.emit("Log", {total})});
}

ValueId expand_fill(const Expansion& e) {
  const auto value = e.node.attributes.get<Tensor>("value", Tensor(DType::kFloat32, {}));
  return e.emit("Expand", {e.constant(value.reshaped({})), e.node.inputs[0]});
}

ValueId expand_lp_pool(const Expansion& e) {
  Attributes attributes = e.node.attributes;
  const auto p = attributes.get<int64_t>("p", 2);
  // A window that hangs over the padding has a smaller count, and higher powers soon overflow.
  if (attributes.get<int64_t>("ceil_mode", 0) != 0 || p > 2) return kNoValue;
  attributes.erase("p");
  attributes.set("count_include_pad", int64_t{1});
  const ValueId x = e.node.inputs[0];
  const ValueId mean =
      e.emit("AveragePool", {p == 1 ? e.emit("Abs", {x}) : square(e, x)}, attributes);
  const ValueId sum =
      e.emit("Mul", {mean, scalar(e, element_count(attributes.get<Ints>("kernel_shape")))});
  return p == 1 ? sum : e.emit("Sqrt", {sum});
}

}  // namespace burnish
