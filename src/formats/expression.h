// Spells a composite operator as a formula over simpler ones:
//
//   const Expr x = emit.input(0);
//   const Expr softsign = x / (x("Abs") + 1);
//
// Each step appends a node and runs its shape rule, so a formula checks its operands as it goes.
// Sizes are computed in the graph, where they may be open; the passes fold those that are not.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ir/graph.h"

namespace burnish {

template <class T>
concept Number = std::is_arithmetic_v<T>;

class Expr;

// Appends the nodes that stand for one node of a model, whose origins they take.
class Emitter {
 public:
  Emitter(Graph& graph, const Node& node)
      : graph_(graph), inputs_(node.inputs), origins_(node.origins) {}

  // The node's inputs as the model gave them. The first fails if the input is left out.
  Expr input(size_t index);
  Expr optional_input(size_t index);

  // A copy, as adding values moves the graph's.
  Type type(ValueId id) const;
  const Tensor* constant(ValueId id) const { return graph_.constant(id); }

  ValueId operator()(std::string op, std::vector<ValueId> inputs, Attributes attributes = {});
  // For a node with `count` outputs.
  std::vector<ValueId> several(std::string op, std::vector<ValueId> inputs, size_t count,
                               Attributes attributes = {});
  ValueId tensor(std::string_view role, Tensor value);
  ValueId ints(std::string_view role, const Ints& values);
  ValueId scalar(std::string_view role, DType dtype, double value);

 private:
  Graph& graph_;
  std::vector<ValueId> inputs_;
  std::vector<Origin> origins_;
};

// A value of the graph under construction, or an optional input that was left out.
class Expr {
 public:
  Expr(Emitter& emit, ValueId id) : emit_(&emit), id_(id) {}

  operator ValueId() const { return id_; }  // NOLINT(google-explicit-constructor)
  bool is_given() const { return id_ != kNoValue; }

  Type type() const { return emit_->type(id_); }
  // Null unless this is a constant. Adding values moves it.
  const Tensor* constant() const { return emit_->constant(id_); }
  DType dtype() const;
  // These throw UnsupportedError if the rank is unknown.
  Dims dims() const;
  int rank() const;
  Dim dim(int64_t axis) const;
  // Throws UnsupportedError if the size is open.
  int64_t fixed_size(int64_t axis) const;

  // `op` of this and any further inputs.
  Expr operator()(std::string op, std::vector<ValueId> others = {},
                  Attributes attributes = {}) const;

  // A scalar of this element type.
  Expr like(double value) const;
  // An int64 vector.
  Expr ints(const Ints& values) const;

  // The shape, the part [begin, end) of it, and one size, all as int64 vectors.
  Expr shape() const;
  Expr shape(int64_t begin, int64_t end) const;
  Expr size(int64_t axis) const;
  // 0, 1, ... up to the one integer that this holds.
  Expr range() const;
  // This vector, laid along one of `rank` axes so that it broadcasts over the others.
  Expr along(int64_t axis, int rank) const;
  // Each element's position along `axis`, in that form.
  Expr positions(int64_t axis) const;

  Expr cast(DType to) const;
  // As float32 if this is a 16-bit float, for formulas that should round only once.
  Expr widened() const;
  // In a list of numbers, 0 copies a size and -1 takes the rest. A computed shape is literal.
  Expr reshape(const Ints& sizes) const;
  Expr reshape(const Expr& sizes) const;
  Expr transpose(Ints perm) const;
  Expr squeeze(const Ints& axes) const;
  Expr unsqueeze(const Ints& axes) const;
  Expr slice(int64_t axis, int64_t begin, int64_t end = INT64_MAX) const;
  Expr slice(int64_t axis, const Expr& begin, const Expr& end) const;
  Expr gather(const Expr& indices, int64_t axis = 0) const;
  // The one position along `axis`, which goes away.
  Expr at(int64_t index, int64_t axis = 0) const;
  // `op` is ReduceSum or a relative. No axes means all.
  Expr reduce(std::string op, const Ints& axes, bool keep_dims = true) const;

  // A number takes the element type of the other side.
  Expr operator-() const { return (*this)("Neg"); }
  Expr operator+(const Expr& b) const { return (*this)("Add", {b}); }
  Expr operator-(const Expr& b) const { return (*this)("Sub", {b}); }
  Expr operator*(const Expr& b) const { return (*this)("Mul", {b}); }
  Expr operator/(const Expr& b) const { return (*this)("Div", {b}); }
  // clang-format off
  friend Expr operator+(const Expr& a, Number auto b) { return a + a.like(b); }
  friend Expr operator-(const Expr& a, Number auto b) { return a - a.like(b); }
  friend Expr operator*(const Expr& a, Number auto b) { return a * a.like(b); }
  friend Expr operator/(const Expr& a, Number auto b) { return a / a.like(b); }
  friend Expr operator+(Number auto a, const Expr& b) { return b.like(a) + b; }
  friend Expr operator-(Number auto a, const Expr& b) { return b.like(a) - b; }
  friend Expr operator*(Number auto a, const Expr& b) { return b.like(a) * b; }
  friend Expr operator/(Number auto a, const Expr& b) { return b.like(a) / b; }
  // clang-format on

 private:
  Emitter* emit_;
  ValueId id_;
};

Expr concat(const std::vector<Expr>& parts, int64_t axis = 0);
inline Expr where(const Expr& condition, const Expr& yes, const Expr& no) {
  return condition("Where", {yes, no});
}

// x * sigmoid(alpha * x)
Expr swish(const Expr& x, float alpha);
// x over its root mean square, taken over `axis` and all that follow it, times `gain`.
Expr rms_norm(const Expr& x, const Expr& gain, int64_t axis, float epsilon);

}  // namespace burnish
