// The parts that the quantized operators of every domain are spelled with.
#pragma once

#include "formats/expression.h"

namespace burnish::onnx {

// A list of scales and zero points goes along `axis`. The zero point need not be given.
Expr dequantized(const Expr& x, const Expr& scale, const Expr& zero_point, int64_t axis);
// The same for the input at `index`, which its scale and its zero point follow.
Expr dequantized(Emitter& emit, size_t index, int64_t axis);
// With the scale at `index` and the zero point behind it, or else to the type `plain`.
Expr quantized(Emitter& emit, const Expr& y, size_t index, DType plain);

struct Quantized {
  Expr bytes;
  Expr scale;
  Expr zero_point;
};

// What DynamicQuantizeLinear gives.
Quantized quantize_by_range(const Expr& x);

}  // namespace burnish::onnx
