// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "burnish/tensor.h"

namespace burnish {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

// The result may view `bytes` if they have an `owner`.
Tensor parse_npy(std::string_view bytes, std::shared_ptr<const void> owner = nullptr);

// All that comes before the elements of `tensor`, which is not bfloat16.
std::string npy_header(const Tensor& tensor);

}  // namespace burnish
