// Arithmetic, comparisons, reductions, products and random numbers.
#include <cmath>
#include <numbers>

#include "formats/tensorflow/call.h"
#include "ops/axes.h"

namespace burnish::tensorflow {
namespace {

Expr is_zero(const Expr& x) { return x("Equal", {x.like(0)}); }
Expr is_finite(const Expr& x) { return x("IsNaN")("Or", {x("IsInf")})("Not"); }

Expr rsqrt(Call& call) { return call[0]("Sqrt")("Reciprocal"); }
Expr square(Call& call) { return call[0] * call[0]; }
Expr erfc(Call& call) { return 1 - call[0]("Erf"); }
Expr finite(Call& call) { return is_finite(call[0]); }
Expr relu6(Call& call) { return call[0]("Clip", {call[0].like(0), call[0].like(6)}); }
Expr composite(Call& call) { return call.composite(std::string(call.node.op), {call[0]}); }
Expr cast(Call& call) { return call[0].cast(call.node.dtype("DstT")); }
Expr clip(Call& call) { return call[0]("Min", {call[2]})("Max", {call[1]}); }
Expr not_equal(Call& call) { return call[0]("Equal", {call[1]})("Not"); }
Expr floored_mod(Call& call) { return floor_mod(call[0], call[1]); }
Expr truncated_mod(Call& call) { return call[0]("Mod", {call[1]}, {{"fmod", int64_t{1}}}); }
Expr l2_loss(Call& call) { return (call[0] * call[0]).reduce("ReduceSum", {}, false) / 2; }

Expr round(Call& call) { return is_float(call[0].dtype()) ? call[0]("Round") : call[0]; }

Expr leaky_relu(Call& call) {
  return call[0]("LeakyRelu", {}, {{"alpha", call.node.real("alpha", 0.2F)}});
}

Expr squared_difference(Call& call) {
  const Expr difference = call[0] - call[1];
  return difference * difference;
}

// dynamic_rnn limits its steps to min(n, max(1, n)), which is n.
Expr minimum(Call& call) {
  const std::optional<Dims> a = call[0].type().contents;
  const std::optional<Dims> b = call[1].type().contents;
  const bool is_first = a && b && call[0].rank() == 0 && call[1].rank() == 0 &&
                        (max(1, a->front()) == b->front() || max(a->front(), 1) == b->front());
  return is_first ? call[0] : call[0]("Min", {call[1]});
}

Expr floor_divide(Call& call) {
  if (is_float(call[0].dtype())) return (call[0] / call[1])("Floor");
  return (call[0] - floor_mod(call[0], call[1])) / call[1];
}

Expr truncate_divide(Call& call) {
  const Expr quotient = call[0] / call[1];
  if (!is_float(quotient.dtype())) return quotient;
  return quotient("Abs")("Floor") * quotient("Sign");
}

Expr unless_zero(const Expr& test, const Expr& x) { return where(is_zero(test), x.like(0), x); }
Expr div_no_nan(Call& call) { return unless_zero(call[1], call[0] / call[1]); }
Expr mul_no_nan(Call& call) { return unless_zero(call[1], call[0] * call[1]); }
Expr x_div_y(Call& call) { return unless_zero(call[0], call[0] / call[1]); }
Expr x_log_y(Call& call) { return unless_zero(call[0], call[0] * call[1]("Log")); }
Expr x_log1p_y(Call& call) { return unless_zero(call[0], call[0] * call[1]("Log1p")); }

// A reciprocal shows the sign of a zero.
Expr atan2(Call& call) {
  const auto is_negative = [](const Expr& x) { return (x + x("Reciprocal"))("Less", {x.like(0)}); };
  const Expr y = call[0];
  const Expr x = call[1];
  const Expr angle = where(is_zero(y), y, (y / x)("Atan"));
  const Expr half_turn = where(is_negative(y), y.like(-std::numbers::pi), y.like(std::numbers::pi));
  return where(is_negative(x), angle + half_turn, angle);
}

Expr shift(Call& call) {
  const std::string direction = call.node.op == "LeftShift" ? "LEFT" : "RIGHT";
  return call[0]("BitShift", {call[1]}, {{"direction", direction}});
}

// A vector of conditions chooses among rows.
Expr select(Call& call) {
  const Expr condition = call[0];
  if (condition.type().rank() != 1) return where(condition, call[1], call[2]);
  return where(condition.along(0, call[1].rank()), call[1], call[2]);
}

Expr reduce(Call& call, std::string op, const Expr& x) {
  const Expr axes = call.indices(1).reshape(Ints{-1});
  if (known_ints(axes) == Ints()) return x;
  return x(std::move(op), {axes},
           {{"keepdims", int64_t{call.node.flag("keep_dims") ? 1 : 0}},
            {"noop_with_empty_axes", int64_t{1}}});
}

Expr reduce_by_name(Call& call) { return reduce(call, cat("Reduce{}", call.node.op), call[0]); }
Expr reduce_norm(Call& call) { return reduce(call, "ReduceL2", call[0]); }
Expr reduce_all(Call& call) { return reduce(call, "ReduceMin", call[0]); }
Expr reduce_any(Call& call) { return reduce(call, "ReduceMax", call[0]); }

Expr arg_extreme(Call& call) {
  const Expr x = call[0].dtype() == DType::kBool ? call[0].cast(DType::kInt32) : call[0];
  return x(std::string(call.node.op), {}, {{"axis", call.integer(1)}, {"keepdims", int64_t{0}}})
      .cast(call.node.dtype("output_type", DType::kInt64));
}

Expr accumulate(Call& call) {
  return call[0](call.node.op == "Cumsum" ? "CumSum" : "CumProd", {call[1]},
                 {{"exclusive", int64_t{call.node.flag("exclusive") ? 1 : 0}},
                  {"reverse", int64_t{call.node.flag("reverse") ? 1 : 0}}});
}

Expr softmax(Call& call) { return call[0](std::string(call.node.op), {}, {{"axis", int64_t{-1}}}); }

// Graphs that were frozen in training often end in a loss. Its second output is a gradient.
Expr cross_entropy(Call& call) {
  const Attributes rows = {{"axis", int64_t{1}}};
  const Expr logs = with_rank(call[0], 2)("LogSoftmax", {}, rows);
  const Expr terms = call.node.op.starts_with("Sparse")
                         ? logs("GatherElements", {call.indices(1).unsqueeze({1})}, rows)
                         : logs * call[1];
  return -terms.reduce("ReduceSum", {1}, false);
}

Expr flipped_if(Call& call, std::string_view flag, const Expr& x) {
  if (!call.node.flag(flag)) return x;
  if (x.rank() < 2) fail("a tensor of rank {} is no matrix", x.rank());
  Ints order = all_axes(x.rank());
  std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  return transposed_weights(call, x, order);
}

Expr matmul(Call& call) {
  const Expr a = flipped_if(call, "transpose_a", with_rank(call[0], 2));
  return a("MatMul", {flipped_if(call, "transpose_b", with_rank(call[1], 2))});
}

// In the third version, the operands may be narrower than the result.
Expr batch_matmul(Call& call) {
  const DType dtype = call.node.dtype("Tout", call[0].dtype());
  const Expr a = flipped_if(call, "adj_x", call[0].cast(dtype));
  return a("MatMul", {flipped_if(call, "adj_y", call[1].cast(dtype))});
}

Expr einsum(Call& call) {
  std::vector<ValueId> operands(call.inputs.size());
  for (size_t i = 0; i < operands.size(); ++i) operands[i] = call[i];
  return call.composite("Einsum", operands,
                        {{"equation", std::string(call.node.text("equation"))}});
}

Expr draw(Call& call, std::string op) {
  const Expr like = call.scalar(call.node.dtype("dtype"), 0)("Expand", {call.indices(0)});
  Attributes attributes;
  const int64_t seed = call.node.integer("seed") % 4099 * 4093 + call.node.integer("seed2") % 4093;
  if (seed != 0) attributes.set("seed", static_cast<float>(seed));
  return call.composite(std::move(op), {like}, std::move(attributes));
}

Expr random_normal(Call& call) { return draw(call, "RandomNormalLike"); }

// Dropout takes floor(keep + u), and counts on 1 + u never rounding to 2.
Expr random_uniform(Call& call) {
  const Expr u = draw(call, "RandomUniformLike");
  return u.dtype() == DType::kFloat32 ? u("Min", {u.like(1 - 0x1p-23)}) : u;
}

constexpr Operator kMathOperators[] = {
    "Abs",
    "Acos",
    "Acosh",
    "Add",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "BitwiseAnd",
    "BitwiseOr",
    "BitwiseXor",
    "Ceil",
    "Cos",
    "Cosh",
    "Div",
    "Equal",
    "Erf",
    "Exp",
    "Expm1",
    "Floor",
    "Greater",
    "IsInf",
    "Less",
    "Log",
    "Log1p",
    "Mul",
    "Neg",
    "Pow",
    "Reciprocal",
    "Relu",
    "Sigmoid",
    "Sign",
    "Sin",
    "Sinh",
    "Softplus",
    "Sqrt",
    "Sub",
    "Tan",
    "Tanh",
    {"AccumulateNV2", "Sum"},
    {"AddN", "Sum"},
    {"AddV2", "Add"},
    {"All", reduce_all},
    {"Any", reduce_any},
    {"ArgMax", arg_extreme},
    {"ArgMin", arg_extreme},
    {"Atan2", atan2},
    {"BatchMatMul", batch_matmul},
    {"BatchMatMulV2", batch_matmul},
    {"BatchMatMulV3", batch_matmul},
    {"Cast", cast},
    {"ClipByValue", clip},
    {"Cumprod", accumulate},
    {"Cumsum", accumulate},
    {"DivNoNan", div_no_nan},
    {"Einsum", einsum},
    {"Elu", composite},
    {"Erfc", erfc},
    {"EuclideanNorm", reduce_norm},
    {"FloorDiv", floor_divide},
    {"FloorMod", floored_mod},
    {"GreaterEqual", "GreaterOrEqual"},
    {"Inv", "Reciprocal"},
    {"Invert", "BitwiseNot"},
    {"IsFinite", finite},
    {"IsNan", "IsNaN"},
    {"L2Loss", l2_loss},
    {"LeakyRelu", leaky_relu},
    {"LeftShift", shift},
    {"LessEqual", "LessOrEqual"},
    {"LogSoftmax", softmax},
    {"LogicalAnd", "And"},
    {"LogicalNot", "Not"},
    {"LogicalOr", "Or"},
    {"MatMul", matmul},
    {"Max", reduce_by_name},
    {"Maximum", "Max"},
    {"Mean", reduce_by_name},
    {"Min", reduce_by_name},
    {"Minimum", minimum},
    {"Mod", truncated_mod},
    {"MulNoNan", mul_no_nan},
    {"NotEqual", not_equal},
    {"Prod", reduce_by_name},
    {"RandomStandardNormal", random_normal},
    {"RandomUniform", random_uniform},
    {"RealDiv", "Div"},
    {"Relu6", relu6},
    {"RightShift", shift},
    {"Rint", round},
    {"Round", round},
    {"Rsqrt", rsqrt},
    {"Select", select},
    {"SelectV2", "Where"},
    {"Selu", composite},
    {"Softmax", softmax},
    {"SoftmaxCrossEntropyWithLogits", cross_entropy},
    {"Softsign", composite},
    {"SparseSoftmaxCrossEntropyWithLogits", cross_entropy},
    {"Square", square},
    {"SquaredDifference", squared_difference},
    {"Sum", reduce_by_name},
    {"TruncateDiv", truncate_divide},
    {"TruncateMod", truncated_mod},
    {"Xdivy", x_div_y},
    {"Xlog1py", x_log1p_y},
    {"Xlogy", x_log_y},
};

}  // namespace

std::span<const Operator> math_operators() { return kMathOperators; }

}  // namespace burnish::tensorflow
