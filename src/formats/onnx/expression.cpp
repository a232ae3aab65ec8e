#include "formats/onnx/expression.h"

#include <utility>

#include "base/error.h"
#include "ops/axes.h"

namespace burnish::onnx {

Expr Emitter::input(size_t index) {
  const Expr value = optional_input(index);
  if (!value.is_given()) fail("input {} is required, but left out", index);
  return value;
}

Expr Emitter::optional_input(size_t index) {
  return {*this, index < inputs_.size() ? inputs_[index] : kNoValue};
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

Expr Expr::cast(DType to) const {
  return dtype() == to ? *this : (*this)("Cast", {}, {{"to", static_cast<int64_t>(to)}});
}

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
  return (*this)(std::move(op), {ints(axes)}, {{"keepdims", int64_t{keep_dims ? 1 : 0}}});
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

}  // namespace burnish::onnx
