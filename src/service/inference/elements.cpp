#include "service/inference/elements.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "ir/elements.h"
#include "service/support/json.h"

namespace burnish::service {
namespace {

constexpr std::pair<DType, std::string_view> kDatatypes[] = {
    {DType::kBool, "BOOL"},     {DType::kUint8, "UINT8"},   {DType::kUint16, "UINT16"},
    {DType::kUint32, "UINT32"}, {DType::kUint64, "UINT64"}, {DType::kInt8, "INT8"},
    {DType::kInt16, "INT16"},   {DType::kInt32, "INT32"},   {DType::kInt64, "INT64"},
    {DType::kFloat16, "FP16"},  {DType::kBFloat16, "BF16"}, {DType::kFloat32, "FP32"},
    {DType::kFloat64, "FP64"}};

void flatten_into(const Json& data, std::vector<const Json*>& leaves) {
  if (!data.is_array()) return leaves.push_back(&data);
  for (const Json& item : data) flatten_into(item, leaves);
}

template <class T>
T element_of(const Json& value) {
  if constexpr (std::is_same_v<T, bool>) {
    if (value.is_boolean()) return value.get<bool>();
    if (value.is_number_unsigned() && value.get<uint64_t>() <= 1) return value.get<int>() != 0;
  } else if constexpr (std::is_integral_v<T>) {
    if (value.is_number_unsigned()) {
      if (std::in_range<T>(value.get<uint64_t>())) return value.get<T>();
    } else if (value.is_number_integer() && std::in_range<T>(value.get<int64_t>())) {
      return value.get<T>();
    }
  } else if (value.is_number()) {
    return T(value.get<std::conditional_t<std::is_same_v<T, double>, double, float>>());
  }
  fail("{:.40} is not a value of {}", dump(value), datatype_of(dtype_of<T>()));
}

template <class T>
void write_element(T value, std::string& text) {
  if constexpr (std::is_same_v<T, bool>) {
    text += value ? "true" : "false";
  } else if constexpr (!std::is_arithmetic_v<T>) {
    write_element(static_cast<float>(value), text);
  } else if (!std::isfinite(value)) {
    text += std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
  } else {
    char digits[32];
    text.append(digits, std::to_chars(digits, std::end(digits), value).ptr);
  }
}

}  // namespace

std::string_view datatype_of(DType dtype) {
  return std::ranges::find(kDatatypes, dtype, &std::pair<DType, std::string_view>::first)->second;
}

Tensor read_elements(const Json& data, DType dtype, const Shape& shape) {
  std::vector<const Json*> leaves;
  flatten_into(data, leaves);
  if (std::ssize(leaves) != element_count(shape)) {
    fail("has {} values, but the shape {} takes {}", leaves.size(), shape, element_count(shape));
  }
  Tensor tensor(dtype, shape);
  visit_dtype(dtype, [&]<class T>(T) {
    T* next = tensor.values<T>().data();
    for (const Json* leaf : leaves) *next++ = element_of<T>(*leaf);
  });
  return tensor;
}

void write_elements(const Tensor& tensor, std::string& text) {
  text += '[';
  visit_dtype(tensor.dtype(), [&]<class T>(T) {
    for (const T value : tensor.values<T>()) {
      write_element(value, text);
      text += ',';
    }
  });
  if (text.back() == ',') text.pop_back();
  text += ']';
}

}  // namespace burnish::service
