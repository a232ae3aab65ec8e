// Dense row-major tensors.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "burnish/export.h"

namespace burnish {

// The numbers are ONNX's, and offline models store them.
enum class DType : uint8_t {
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBFloat16 = 16,
};

BURNISH_API size_t size_of(DType dtype);
BURNISH_API bool is_float(DType dtype);
// NumPy's name, such as "float32".
BURNISH_API std::string_view to_string(DType dtype);
BURNISH_API std::optional<DType> dtype_from_name(std::string_view name);
BURNISH_API std::optional<DType> dtype_from_number(int64_t number);

// The element type that T stands for. The 16-bit floats have no standard C++ type.
template <class T>
consteval DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;
  } else if constexpr (std::is_integral_v<T>) {
    constexpr bool kSigned = std::is_signed_v<T>;
    if (sizeof(T) == 1) return kSigned ? DType::kInt8 : DType::kUint8;
    if (sizeof(T) == 2) return kSigned ? DType::kInt16 : DType::kUint16;
    if (sizeof(T) == 4) return kSigned ? DType::kInt32 : DType::kUint32;
    return kSigned ? DType::kInt64 : DType::kUint64;
  } else {
    return T::kDType;
  }
}

using Shape = std::vector<int64_t>;

// Throws on a negative size, and on a product too large for any memory.
BURNISH_API int64_t element_count(std::span<const int64_t> shape);

// Copies of a Tensor share its elements; clone() makes new ones.
class BURNISH_API Tensor {
 public:
  // An empty float32 vector.
  Tensor() = default;
  // Allocates elements, all zero.
  Tensor(DType dtype, Shape shape);
  // Views elements that `owner`, or else the caller, keeps alive. They must be aligned to their
  // size.
  Tensor(DType dtype, Shape shape, const void* data, std::shared_ptr<const void> owner = nullptr);

  // Copies `values`, which must fill `shape`.
  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& values) {
    Tensor tensor(dtype_of<T>(), std::move(shape));
    tensor.expect_size(values.size());
    std::copy(values.begin(), values.end(), tensor.values<T>().begin());
    return tensor;
  }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t size() const { return size_; }
  size_t byte_size() const { return size_ * size_of(dtype_); }

  const void* data() const { return data_; }
  void* data() { return data_; }
  // What keeps the elements alive; null when the caller does.
  const std::shared_ptr<const void>& owner() const { return owner_; }

  // The elements. Throws unless T is the element type.
  template <class T>
  std::span<const T> values() const {
    expect_dtype(dtype_of<T>());
    return {static_cast<const T*>(data_), static_cast<size_t>(size_)};
  }
  template <class T>
  std::span<T> values() {
    expect_dtype(dtype_of<T>());
    return {static_cast<T*>(data_), static_cast<size_t>(size_)};
  }

  // The same elements under another shape.
  Tensor reshaped(Shape shape) const;
  Tensor clone() const;

 private:
  void expect_dtype(DType dtype) const;
  void expect_size(size_t size) const;

  DType dtype_ = DType::kFloat32;
  Shape shape_ = {0};
  int64_t size_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace burnish
