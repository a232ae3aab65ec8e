#include "formats/expression.h"

#include <utility>

#include "base/error.h"
#include "ir/elements.h"
#include "ops/axes.h"
#include "ops/infer.h"

namespace burnish {

Expr Emitter::input(size_t index) {
  const Expr value = optional_input(index);
  if (!value.is_given()) fail("input {} is required, but left out", index);
  return value;
}

Expr Emitter::optional_input(size_t index) {
  return {*this, index < inputs_.size() ? inputs_[index] : kNoValue};
}

Type Emitter::type(ValueId id) const {
  if (id == kNoValue) fail("a required input is missing");
  return graph_[id].type;
}

ValueId Emitter::operator()(std::string op, std::vector<ValueId> inputs, Attributes attributes) {
  return append_node(graph_, std::move(op), std::move(inputs), std::move(attributes), origins_);
}

std::vector<ValueId> Emitter::several(std::string op, std::vector<ValueId> inputs, size_t count,
                                      Attributes attributes) {
  Node node = {std::move(op), std::move(inputs), {}, std::move(attributes), origins_};
  while (node.outputs.size() < count) {
    node.outputs.push_back(graph_.add_value(cat("{}_{}", node.op, graph_.values.size())));
  }
  infer_node(graph_, node);
  return graph_.nodes.emplace_back(std::move(node)).outputs;
}

ValueId Emitter::tensor(std::string_view role, Tensor value) {
  return graph_.add_constant(cat("{}.{}", origins_[0].node, role), std::move(value));
}

ValueId Emitter::ints(std::string_view role, const Ints& values) {
  return tensor(role, ints_tensor(values));
}

ValueId Emitter::scalar(std::string_view role, DType dtype, double value) {
  return tensor(role, scalar_tensor(dtype, value));
}

DType Expr::dtype() const { return emit_->type(id_).dtype; }

Dims Expr::dims() const {
  const Type type = emit_->type(id_);
  if (!type.shape) unsupported("inputs of unknown rank");
  return *type.shape;
}

int Expr::rank() const { return static_cast<int>(dims().size()); }

Dim Expr::dim(int64_t axis) const { return dims()[normalize_axis(axis, rank())]; }

int64_t Expr::fixed_size(int64_t axis) const {
  const Dim size = dim(axis);
  if (!size.is_constant()) unsupported("an open size along axis {}", axis);
  return size.value();
}

Expr Expr::operator()(std::string op, std::vector<ValueId> others, Attributes attributes) const {
  others.insert(others.begin(), id_);
  return {*emit_, (*emit_)(std::move(op), std::move(others), std::move(attributes))};
}

Expr Expr::like(double value) const { return {*emit_, emit_->scalar("number", dtype(), value)}; }

Expr Expr::ints(const Ints& values) const { return {*emit_, emit_->ints("list", values)}; }

Expr Expr::shape() const { return (*this)("Shape"); }

Expr Expr::shape(int64_t begin, int64_t end) const {
  return (*this)("Shape", {}, {{"start", begin}, {"end", end}});
}

Expr Expr::size(int64_t axis) const {
  const int64_t begin = normalize_axis(axis, rank());
  return shape(begin, begin + 1);
}

Expr Expr::range() const { return like(0)("Range", {reshape(Ints()), like(1)}); }

Expr Expr::along(int64_t axis, int rank) const {
  Ints others = all_axes(rank);
  others.erase(others.begin() + normalize_axis(axis, rank));
  return unsqueeze(others);
}

Expr Expr::positions(int64_t axis) const { return size(axis).range().along(axis, rank()); }

Expr Expr::widened() const {
  return is_float(dtype()) && size_of(dtype()) == 2 ? cast(DType::kFloat32) : *this;
}

Expr Expr::cast(DType to) const { return dtype() == to ? *this : (*this)("Cast", {}, cast_to(to)); }

Expr Expr::reshape(const Ints& sizes) const { return (*this)("Reshape", {ints(sizes)}); }

Expr Expr::reshape(const Expr& sizes) const {
  return (*this)("Reshape", {sizes}, {{"allowzero", int64_t{1}}});
}

Expr Expr::transpose(Ints perm) const {
  if (perm == all_axes(rank())) return *this;
  return (*this)("Transpose", {}, {{"perm", std::move(perm)}});
}

Expr Expr::squeeze(const Ints& axes) const {
  return axes.empty() ? *this : (*this)("Squeeze", {ints(axes)});
}

Expr Expr::unsqueeze(const Ints& axes) const {
  return axes.empty() ? *this : (*this)("Unsqueeze", {ints(axes)});
}

Expr Expr::slice(int64_t axis, int64_t begin, int64_t end) const {
  return slice(axis, ints({begin}), ints({end}));
}

Expr Expr::slice(int64_t axis, const Expr& begin, const Expr& end) const {
  return (*this)("Slice", {begin, end, ints({axis})});
}

Expr Expr::gather(const Expr& indices, int64_t axis) const {
  return (*this)("Gather", {indices}, {{"axis", axis}});
}

Expr Expr::at(int64_t index, int64_t axis) const {
  return gather({*emit_, emit_->tensor("index", Tensor::of<int64_t>({}, {index}))}, axis);
}

Expr Expr::reduce(std::string op, const Ints& axes, bool keep_dims) const {
  // An empty list means the same as none, but no kernel takes an empty input.
  const std::vector<ValueId> inputs =
      axes.empty() ? std::vector<ValueId>() : std::vector<ValueId>{ints(axes)};
  return (*this)(std::move(op), inputs, {{"keepdims", int64_t{keep_dims ? 1 : 0}}});
}

Expr concat(const std::vector<Expr>& parts, int64_t axis) {
  return parts.at(0)("Concat", {parts.begin() + 1, parts.end()}, {{"axis", axis}});
}

Expr swish(const Expr& x, float alpha) {
  return alpha == 1 ? x("Silu") : x * (x * alpha)("Sigmoid");
}

Expr rms_norm(const Expr& x, const Expr& gain, int64_t axis, float epsilon) {
  Ints axes = {-1};
  if (axis != -1) {
    axes = all_axes(x.rank());
    axes.erase(axes.begin(), axes.begin() + normalize_axis(axis, x.rank()));
  }
  const Expr wide = x.widened();
  const Expr root = ((wide * wide).reduce("ReduceMean", axes) + epsilon)("Sqrt");
  return (wide / root).cast(gain.dtype()) * gain;
}

}  // namespace burnish
