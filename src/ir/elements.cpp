#include "ir/elements.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace burnish {
namespace {

template <class To, class From>
To convert_element(From value) {
  if constexpr (std::is_class_v<From>) {
    return convert_element<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse)
  }
}

template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  std::vector<T> values(tensor.size());
  Tensor view(dtype_of<T>(), tensor.shape(), values.data());
  convert(tensor, view);
  return values;
}

}  // namespace

Float16::Float16(float value) {
  const float magnitude = std::abs(value);
  if (std::isnan(value)) {
    bits = 0x7e00;
  } else if (magnitude >= 65520.0F) {
    bits = 0x7c00;
  } else {
    // Counts steps of the result's spacing. The count carries into the exponent by itself.
    const int exponent = magnitude < 0x1p-14F ? -14 : std::ilogb(magnitude);
    const auto steps = static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
    bits = ((exponent + 14) << 10) + steps;
  }
  if (std::signbit(value)) bits |= 0x8000;
}

Float16::operator float() const {
  const uint32_t exponent = bits >> 10 & 0x1f;
  const uint32_t fraction = bits & 0x3ff;
  const uint32_t wide_exponent = exponent == 0x1f ? 0xff : exponent + 112;
  const float magnitude = exponent == 0
                              ? static_cast<float>(fraction) * 0x1p-24F
                              : std::bit_cast<float>(wide_exponent << 23 | fraction << 13);
  return bits & 0x8000 ? -magnitude : magnitude;
}

BFloat16::BFloat16(float value) {
  const auto wide = std::bit_cast<uint32_t>(value);
  bits = std::isnan(value) ? wide >> 16 | 0x40 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
}

BFloat16::operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

void convert(const Tensor& from, Tensor& to) {
  BURNISH_CHECK(from.size() == to.size());
  visit_dtype(from.dtype(), [&]<class From>(From) {
    visit_dtype(to.dtype(), [&]<class To>(To) {
      // A stored bool may be any byte, which C++ may not read as a bool.
      using Stored = std::conditional_t<std::is_same_v<From, bool>, uint8_t, From>;
      const auto* source = static_cast<const Stored*>(from.data());
      auto* target = static_cast<To*>(to.data());
      for (int64_t i = 0; i < from.size(); ++i) {
        target[i] = convert_element<To>(static_cast<From>(source[i]));
      }
    });
  });
}

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result(dtype, tensor.shape());
  convert(tensor, result);
  return result;
}

std::vector<int64_t> to_ints(const Tensor& tensor) { return to_vector<int64_t>(tensor); }
std::vector<double> to_doubles(const Tensor& tensor) { return to_vector<double>(tensor); }

Tensor ints_tensor(const std::vector<int64_t>& values) {
  return Tensor::of({std::ssize(values)}, values);
}

Tensor scalar_tensor(DType dtype, double value) {
  return converted(Tensor::of<double>({}, {value}), dtype);
}

bool identical(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         (a.size() == 0 || a.data() == b.data() ||
          std::memcmp(a.data(), b.data(), a.byte_size()) == 0);
}

double relative_error(const Tensor& got, const Tensor& want) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (got.dtype() != want.dtype() || got.shape() != want.shape()) return kInfinity;
  const std::vector<double> actual = to_doubles(got);
  const std::vector<double> expected = to_doubles(want);
  double distance = 0;
  double norm = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double a = actual[i];
    const double b = expected[i];
    if (std::isfinite(a) && std::isfinite(b)) {
      distance += (a - b) * (a - b);
      norm += b * b;
    } else if (a != b && !(std::isnan(a) && std::isnan(b))) {
      return kInfinity;
    }
  }
  return distance == 0 ? 0 : std::sqrt(distance / norm);
}

std::vector<int64_t> strides_of(std::span<const int64_t> shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

}  // namespace burnish
