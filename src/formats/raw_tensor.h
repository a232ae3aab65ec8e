// Tensors whose elements lie in a file's bytes.
#pragma once

#include <memory>
#include <string_view>

#include "burnish/tensor.h"

namespace burnish {

// Throws UnsupportedError above the limit.
void check_rank(size_t rank);

// `bytes` are little-endian, row-major elements, and must fill `shape` exactly. The result views
// them if they are aligned and have an `owner`; otherwise it has a copy. Bools become 0 or 1.
Tensor tensor_from_bytes(DType dtype, Shape shape, std::string_view bytes,
                         std::shared_ptr<const void> owner = nullptr);

}  // namespace burnish
