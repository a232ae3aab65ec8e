// Working with a tensor's elements whatever their type.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "base/error.h"
#include "burnish/tensor.h"

namespace burnish {

// The 16-bit floats, for storage: arithmetic goes through float. Both round to nearest, ties to
// even.
struct Float16 {
  static constexpr DType kDType = DType::kFloat16;
  Float16() = default;
  explicit Float16(float value);
  explicit operator float() const;
  uint16_t bits = 0;
};

struct BFloat16 {
  static constexpr DType kDType = DType::kBFloat16;
  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const;
  uint16_t bits = 0;
};

// Calls visitor(T{}) with the C++ type of `dtype`.
template <class Visitor>
decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    // clang-format off
    case DType::kFloat32:  return visitor(float{});
    case DType::kFloat64:  return visitor(double{});
    case DType::kFloat16:  return visitor(Float16{});
    case DType::kBFloat16: return visitor(BFloat16{});
    case DType::kInt8:     return visitor(int8_t{});
    case DType::kInt16:    return visitor(int16_t{});
    case DType::kInt32:    return visitor(int32_t{});
    case DType::kInt64:    return visitor(int64_t{});
    case DType::kUint8:    return visitor(uint8_t{});
    case DType::kUint16:   return visitor(uint16_t{});
    case DType::kUint32:   return visitor(uint32_t{});
    case DType::kUint64:   return visitor(uint64_t{});
    case DType::kBool:     return visitor(bool{});
      // clang-format on
  }
  fail("{} is not an element type", static_cast<int>(dtype));
}

// Converts as ONNX's Cast does. Floats that no integer can hold saturate, and NaN gives zero.
// `to` has as many elements as `from`.
void convert(const Tensor& from, Tensor& to);
// Shares the elements if they already have that type.
Tensor converted(const Tensor& tensor, DType dtype);

std::vector<int64_t> to_ints(const Tensor& tensor);
std::vector<double> to_doubles(const Tensor& tensor);
// An int64 vector.
Tensor ints_tensor(const std::vector<int64_t>& values);
// A tensor of rank 0.
Tensor scalar_tensor(DType dtype, double value);

// The same type, shape and bits.
bool identical(const Tensor& a, const Tensor& b);

// |got - want| / |want| in the L2 norm, over float or integer elements. Infinities and NaNs must
// match exactly, as must types and shapes; otherwise the distance is infinite.
double relative_error(const Tensor& got, const Tensor& want);

// Row-major strides, in elements.
std::vector<int64_t> strides_of(std::span<const int64_t> shape);

}  // namespace burnish
