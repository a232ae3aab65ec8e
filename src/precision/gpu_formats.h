// The two lower precisions of a GPU. Which is faster is for a race of whole models to say, so these
// lower every layer that the examiner allows.
//
//   float16   y = Cast(Conv(Relu(Conv(Cast(x), float16 weights)), float16 weights))
//   int8      y = Conv(DequantizeLinear(QuantizeLinear(x)), DequantizeLinear(int8 weights))
#pragma once

#include "precision/precision.h"

namespace burnish {

// Tensors stay float16 from one lowered layer to the next, through activations, sums, pools and
// reshapes. Such a layer's precision is given as kHalfWeights.
Lowered lower_to_float16(const Graph& graph, const PrecisionJob& job);

// As TensorRT wants it: each range is fixed, and symmetric around a zero point of 0. The graph must
// not be quantized already.
Lowered lower_to_symmetric_int8(const Graph& graph, const PrecisionJob& job);

}  // namespace burnish
