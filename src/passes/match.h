// Guards that several rules share.
#pragma once

#include <optional>
#include <span>

#include "passes/rewriter.h"

namespace burnish {

// Whether both have one shape for any sizes. An unknown rank proves nothing.
bool same_shape(const Rewriter& graph, ValueId a, ValueId b);

// Whether broadcasting `x` against `other` surely gives the shape of `x`.
bool keeps_shape(const Rewriter& graph, ValueId x, ValueId other);

// Weight folding rounds its results. It keeps to float32, where that is negligible.
bool yields_float32(const Rewriter& graph, const Node& node);
// Fusions take float16 too, since the kernels compute that in float32.
bool yields_fast_float(const Rewriter& graph, const Node& node);

// Whether a constant is `exact`, written with at least six digits, or with all that float16 has.
bool is_about(double value, double exact, DType dtype);

// Whether the outputs of `nodes` are read by `root` and by each other alone. Repeats are allowed.
bool are_private(const Rewriter& graph, std::span<const Node* const> nodes, const Node& root);

struct ScalarOperation {
  ValueId operand = kNoValue;
  double scalar = 0;
};

// A binary `node` as `operand op scalar`, where the scalar adds no axes. Add and Mul may have it on
// either side.
std::optional<ScalarOperation> as_scalar_operation(const Rewriter& graph, const Node& node);

// A Mul or Div by a scalar, as `operand * scalar`.
std::optional<ScalarOperation> as_scaling(const Rewriter& graph, const Node& node);

}  // namespace burnish
