#include "formats/raw_tensor.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "ir/type.h"

namespace burnish {

void check_rank(size_t rank) {
  if (rank > kMaxRank) unsupported("tensors may have {} dimensions at most", kMaxRank);
}

Tensor tensor_from_bytes(DType dtype, Shape shape, std::string_view bytes,
                         std::shared_ptr<const void> owner) {
  check_rank(shape.size());
  const size_t needed = element_count(shape) * size_of(dtype);
  if (bytes.size() != needed) {
    fail(
        "{}{} takes {} bytes, but there are {}; the file is truncated or damaged, so save it again",
        dtype, shape, needed, bytes.size());
  }
  const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % size_of(dtype) == 0;
  if (owner && aligned && dtype != DType::kBool) {
    return {dtype, std::move(shape), bytes.data(), std::move(owner)};
  }
  Tensor tensor(dtype, std::move(shape));
  if (dtype == DType::kBool) {
    std::ranges::transform(bytes, tensor.values<bool>().begin(), [](char c) { return c != 0; });
  } else if (needed > 0) {
    std::memcpy(tensor.data(), bytes.data(), needed);
  }
  return tensor;
}

}  // namespace burnish
