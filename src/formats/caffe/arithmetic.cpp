// Products, sums and choices over blobs.
#include <algorithm>

#include "base/error.h"
#include "formats/caffe/layers.h"
#include "ops/axes.h"

namespace burnish::caffe {
namespace {

Tops inner_product(Call& call) {
  const Expr x = call.bottom();
  const int axis = call.axis("axis", 1);
  const int64_t inputs = fixed_count(x, axis, x.rank());
  const int64_t outputs = call.count("num_output");
  const bool is_transposed = call.flag("transpose", false);
  std::vector<ValueId> blobs = {call.learned(
      "weights", is_transposed ? Shape{inputs, outputs} : Shape{outputs, inputs}, "weight_filler")};
  if (call.flag("bias_term", true)) blobs.push_back(call.learned("bias", {outputs}, "bias_filler"));

  const Expr rows = axis == 1 && x.rank() == 2 ? x : x("Flatten", {}, {{"axis", int64_t{axis}}});
  const Expr y = rows("Gemm", blobs, {{"transB", int64_t{is_transposed ? 0 : 1}}});
  return {axis == 1 ? y : y.reshape(concat({x.shape(0, axis), x.ints({outputs})}))};
}

Tops embed(Call& call) {
  const int64_t width = call.count("num_output");
  const Expr table = call.learned("table", {call.count("input_dim"), width}, "weight_filler");
  const Expr rows = table.gather(call.bottom().cast(DType::kInt64));
  return {call.flag("bias_term", true) ? rows + call.learned("bias", {width}, "bias_filler")
                                       : rows};
}

Tops eltwise(Call& call) {
  constexpr std::string_view kOperations[] = {"PROD", "SUM", "MAX"};
  const std::string_view operation = call.choice("operation", kOperations, "SUM");
  Tops terms = call.bottoms();
  std::vector<double> factors = call.settings.list<double>("coeff");
  if (factors.empty() || operation != "SUM") factors.assign(terms.size(), 1);
  if (factors.size() != terms.size()) {
    fail("there are {} coeff for {} bottoms; give one for each", factors.size(), terms.size());
  }
  Expr result = factors[0] == 1 ? terms[0] : terms[0] * factors[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    const Expr& term = terms[i];
    const auto may_agree = [](const Dim& a, const Dim& b) { return !differ(a, b); };
    if (!std::ranges::equal(terms[0].dims(), term.dims(), may_agree)) {
      fail("the bottoms are {} and {}, but must have one shape", terms[0].dims(), term.dims());
    }
    if (operation != "SUM") {
      result = result(operation == "MAX" ? "Max" : "Mul", {term});
    } else {
      result =
          factors[i] == -1 ? result - term : result + (factors[i] == 1 ? term : term * factors[i]);
    }
  }
  return {result};
}

// The second operand of Scale or Bias covers a run of the first's axes. It is the second bottom, or
// else is learned.
class Operands {
 public:
  explicit Operands(Call& call) : call_(call), x_(call.bottom()) {
    const int64_t count = is_given() ? call.bottom(1).rank() : call.integer("num_axes", 1, -1);
    begin_ = count == 0 ? x_.rank() : call.axis("axis", 1);
    if (count > x_.rank() - begin_) fail("{} has no {} axes from {}", x_.dims(), count, begin_);
    end_ = count < 0 ? x_.rank() : begin_ + static_cast<int>(count);
  }

  Expr second(std::string_view role) const {
    if (!is_given()) return learned(role, "filler");
    const Expr given = call_.bottom(1);
    for (int axis = begin_; axis < end_; ++axis) {
      if (!differ(given.dim(axis - begin_), x_.dim(axis))) continue;
      fail("{} does not match {} from axis {}", given.dims(), x_.dims(), begin_);
    }
    Ints trailing = all_axes(x_.rank() - begin_);
    trailing.erase(trailing.begin(), trailing.begin() + (end_ - begin_));
    return given.unsqueeze(trailing);
  }

  Expr learned(std::string_view role, std::string_view filler) const {
    Shape shape;
    for (int axis = begin_; axis < end_; ++axis) shape.push_back(x_.fixed_size(axis));
    const Tensor blob = call_.take_blob(shape, filler);
    shape.resize(x_.rank() - begin_, 1);
    return call_.constant(role, blob.reshaped(shape));
  }

 private:
  bool is_given() const { return call_.layer.bottoms.size() > 1; }

  Call& call_;
  Expr x_;
  int begin_ = 0;
  int end_ = 0;
};

Tops scale(Call& call) {
  const Operands operands(call);
  const Expr y = call.bottom() * operands.second("scale");
  return {call.flag("bias_term", false) ? y + operands.learned("bias", "bias_filler") : y};
}

Tops bias(Call& call) { return {call.bottom() + Operands(call).second("bias")}; }

// SENet's gate and shortcut.
Tops axpy(Call& call) {
  const Expr gate = call.bottom(0);
  return {(gate.rank() == 2 ? gate.unsqueeze({2, 3}) : gate) * call.bottom(1) + call.bottom(2)};
}

Tops reduction(Call& call) {
  constexpr std::string_view kOperations[] = {"", "SUM", "ASUM", "SUMSQ", "MEAN"};
  const std::string_view operation = call.choice("operation", kOperations, "SUM");
  const Expr x = call.bottom();
  Ints axes = all_axes(x.rank());
  axes.erase(axes.begin(), axes.begin() + call.axis("axis", 0));
  const Expr terms = operation == "ASUM" ? x("Abs") : operation == "SUMSQ" ? x * x : x;
  const Expr y = terms.reduce(operation == "MEAN" ? "ReduceMean" : "ReduceSum", axes, false);
  const double factor = call.real("coeff", 1);
  return {factor == 1 ? y : y * factor};
}

Tops argmax(Call& call) {
  const int rank = call.bottom().rank();
  const bool has_axis = call.settings.has("axis");
  const bool wants_values = call.flag("out_max_val", false);
  const int64_t axis = has_axis ? call.axis("axis", 0) : 1;
  const int64_t count = call.integer("top_k", 1, 1);
  const Expr x = has_axis ? call.bottom() : call.bottom()("Flatten");

  // Of equal values, Caffe takes the last and TopK the first.
  const Expr mirrored =
      x("Slice", {x.ints({-1}), x.ints({INT64_MIN}), x.ints({axis}), x.ints({-1})});
  const auto found = call.emit.several("TopK", {mirrored, x.ints({count})}, 2, {{"axis", axis}});
  const Expr values(call.emit, found[0]);
  const Expr indices = (x.size(axis) - 1 - Expr(call.emit, found[1])).cast(x.dtype());
  if (has_axis) return {wants_values ? values : indices};
  Ints shape = {0, wants_values ? 2 : 1, count};
  shape.resize(std::max(rank, 3), 1);
  return {(wants_values ? concat({indices, values}, 1) : indices).reshape(shape)};
}

constexpr LayerKind kArithmeticLayers[] = {
    {"ArgMax", argmax, "argmax_param", "axis out_max_val top_k"},
    {"Axpy", axpy, "", "", {3, 3}},
    {"Bias", bias, "bias_param", "axis num_axes", {1, 2}},
    {"Eltwise",
     eltwise,
     "eltwise_param",
     "operation coeff stable_prod_grad",
     {2, LayerKind::kMany}},
    {"Embed", embed, "embed_param", "num_output input_dim bias_term"},
    {"InnerProduct", inner_product, "inner_product_param", "num_output bias_term axis transpose"},
    {"Reduction", reduction, "reduction_param", "operation axis coeff"},
    {"Scale", scale, "scale_param", "axis num_axes bias_term", {1, 2}},
};

}  // namespace

std::span<const LayerKind> arithmetic_layers() { return kArithmeticLayers; }

}  // namespace burnish::caffe
