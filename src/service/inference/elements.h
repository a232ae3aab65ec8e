// A tensor's type and elements, as the Open Inference Protocol writes them in JSON.
#pragma once

#include <string>
#include <string_view>

#include "burnish/tensor.h"
#include "service/support/refusal.h"

namespace burnish::service {

// Such as "FP32".
std::string_view datatype_of(DType dtype);

// `data` is flat, or nested in any way. Throws on a value that the type cannot hold.
Tensor read_elements(const Json& data, DType dtype, const Shape& shape);
// Appends a flat list. What JSON has no number for is NaN or Infinity, as Triton writes it.
void write_elements(const Tensor& tensor, std::string& text);

}  // namespace burnish::service
