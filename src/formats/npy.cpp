#include "formats/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/error.h"
#include "base/math.h"
#include "formats/raw_tensor.h"
#include "formats/wire.h"
#include "ops/evaluate.h"

namespace burnish {
namespace {

struct TypeCode {
  std::string_view code;
  DType dtype;
};

constexpr TypeCode kTypeCodes[] = {
    {"f4", DType::kFloat32}, {"f8", DType::kFloat64}, {"f2", DType::kFloat16},
    {"i1", DType::kInt8},    {"i2", DType::kInt16},   {"i4", DType::kInt32},
    {"i8", DType::kInt64},   {"u1", DType::kUint8},   {"u2", DType::kUint16},
    {"u4", DType::kUint32},  {"u8", DType::kUint64},  {"b1", DType::kBool},
};

// The magic and two bytes of version.
constexpr size_t kPreambleBytes = kNpyMagic.size() + 2;

[[noreturn]] void damaged() { fail("the .npy header is truncated or damaged; save it again"); }

// Takes the header, a Python dictionary as text, off the front of `bytes`.
std::string_view take_header(std::string_view& bytes) {
  if (!bytes.starts_with(kNpyMagic) || bytes.size() < kPreambleBytes + 4) damaged();
  const int version = static_cast<uint8_t>(bytes[kNpyMagic.size()]);
  if (version < 1 || version > 3) unsupported(".npy version {} is not supported", version);
  const size_t width = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + kPreambleBytes, width);
  bytes.remove_prefix(kPreambleBytes + width);
  if (length > bytes.size()) damaged();
  const std::string_view header = bytes.substr(0, length);
  bytes.remove_prefix(length);
  return header;
}

std::string_view skip(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

// The header from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t start = header.find(key);
  if (start == std::string_view::npos) damaged();
  const std::string_view value = skip(skip(header.substr(start + key.size()), "'\""), ": ");
  if (value.empty()) damaged();
  return value;
}

Shape parse_shape(std::string_view text) {
  if (!text.starts_with('(')) damaged();
  Shape shape;
  // Python 2 wrote long integers as `3L`.
  for (text = skip(text, "( "); !text.starts_with(')'); text = skip(text, "L, ")) {
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (error != std::errc()) damaged();
    text.remove_prefix(end - text.data());
  }
  return shape;
}

DType parse_dtype(std::string_view text) {
  if (text.starts_with('[')) {
    fail("the array has named fields; save each as an array of its own, with numpy.savez");
  }
  std::string_view code = skip(text, "'\"<>|=");
  code = code.substr(0, code.find_first_of("'\""));
  const auto* known = std::ranges::find(kTypeCodes, code, &TypeCode::code);
  if (known != std::end(kTypeCodes)) return known->dtype;
  if (code.starts_with('O')) {
    fail(
        "the array holds pickled Python objects, as a saved dict or ragged list does; save plain "
        "arrays instead, with numpy.savez(path, name=array)");
  }
  if (code.size() > 16 || !is_utf8(code)) damaged();
  unsupported("NumPy's type '{}' is not supported; save real numbers or bools", code);
}

Tensor with_bytes_swapped(const Tensor& tensor) {
  Tensor swapped = tensor.clone();
  auto* bytes = static_cast<char*>(swapped.data());
  const size_t width = size_of(tensor.dtype());
  for (int64_t i = 0; i < tensor.size(); ++i, bytes += width) std::reverse(bytes, bytes + width);
  return swapped;
}

}  // namespace

Tensor parse_npy(std::string_view bytes, std::shared_ptr<const void> owner) {
  const std::string_view header = take_header(bytes);
  const std::string_view type = value_of(header, "descr");
  const DType dtype = parse_dtype(type);
  const std::string_view order = value_of(header, "fortran_order");
  const bool fortran = order.starts_with("True");
  if (!fortran && !order.starts_with("False")) damaged();
  Shape shape = parse_shape(value_of(header, "shape"));
  if (fortran) std::ranges::reverse(shape);

  // Like NumPy, ignores what follows the elements.
  bytes = bytes.substr(0, element_count(shape) * size_of(dtype));
  Tensor tensor = tensor_from_bytes(dtype, std::move(shape), bytes, std::move(owner));
  if (type.substr(1).starts_with('>')) tensor = with_bytes_swapped(tensor);
  return fortran ? evaluate("Transpose", {tensor}) : tensor;
}

std::string npy_header(const Tensor& tensor) {
  const auto* type = std::ranges::find(kTypeCodes, tensor.dtype(), &TypeCode::dtype);
  BURNISH_CHECK(type != std::end(kTypeCodes));
  std::string text = cat("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                         size_of(tensor.dtype()) == 1 ? '|' : '<', type->code,
                         join(tensor.shape(), ", "), tensor.rank() == 1 ? "," : "");
  // The format asks that the elements start at a multiple of 64 bytes.
  constexpr int64_t kPrefixBytes = kPreambleBytes + 2;
  const int64_t length = round_up(kPrefixBytes + std::ssize(text) + 1, 64) - kPrefixBytes;
  text.resize(length - 1, ' ');
  const std::string version_and_length = {1, 0, static_cast<char>(length),
                                          static_cast<char>(length >> 8)};
  return cat("{}{}{}\n", kNpyMagic, version_and_length, text);
}

}  // namespace burnish
