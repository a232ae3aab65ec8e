// Writes a model with a precision for each layer. Precision is explicit in the graph, so any kernel
// gives the right answers, and lowering only has to make them fast.
//
//   kHalfWeights    y = Conv(x, Cast(float16 weights))
//   kBFloat16       y = Conv(Cast(Cast(x) {to=bfloat16}), Cast(bfloat16 weights))
//   kInt8, static   y = Conv(DequantizeLinear(QuantizeLinear(x)), DequantizeLinear(int8 weights))
//   kInt8, dynamic  y = MatMul(RoundToBytes(x), DequantizeLinear(int8 weights))
#pragma once

#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "precision/quantized.h"

namespace burnish {

class Variants {
 public:
  // `quantized` is null unless layers may get int8. All three must outlive this.
  Variants(const Graph& graph, std::span<const Layer> layers, const Quantized* quantized)
      : graph_(graph), layers_(layers), quantized_(quantized) {}

  // With `stamp`, each node carries its number, as tune/duel.h has it.
  Graph write(const Assignment& assignment, bool stamp = false);
  // The very tensor that the variants hold for `weights`.
  Tensor narrowed(const Tensor& weights, DType dtype);

 private:
  class Writer;

  const Graph& graph_;
  std::span<const Layer> layers_;
  const Quantized* quantized_;
  // By the address and number of the float32 elements. A search writes many variants, which share
  // these.
  std::map<std::tuple<const void*, int64_t, DType>, Tensor> narrowed_;
};

}  // namespace burnish
