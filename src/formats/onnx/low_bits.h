// Weights of fewer than 8 bits. The graph has no such types, so they are unpacked to bytes.
#pragma once

#include "formats/onnx/tensors.h"

namespace burnish::onnx {

// Whether `tensor` holds 4-bit integers, and bytes of the same values would do for `reader`.
bool can_unpack(const TensorProto& tensor, const NodeProto& reader);
// As int8, whether they are signed or not.
Tensor read_unpacked(const TensorProto& tensor, TensorReader& tensors);

}  // namespace burnish::onnx
