#include "burnish/tensor.h"

#include <cstring>

#include "base/error.h"
#include "base/memory.h"

namespace burnish {
namespace {

struct DTypeFacts {
  DType dtype;
  std::string_view name;
  size_t size;
};

constexpr DTypeFacts kDTypes[] = {
    {DType::kFloat32, "float32", 4},   {DType::kInt64, "int64", 8},
    {DType::kInt32, "int32", 4},       {DType::kBool, "bool", 1},
    {DType::kUint8, "uint8", 1},       {DType::kInt8, "int8", 1},
    {DType::kFloat16, "float16", 2},   {DType::kFloat64, "float64", 8},
    {DType::kBFloat16, "bfloat16", 2}, {DType::kUint16, "uint16", 2},
    {DType::kInt16, "int16", 2},       {DType::kUint32, "uint32", 4},
    {DType::kUint64, "uint64", 8},
};

const DTypeFacts& facts(DType dtype) {
  for (const DTypeFacts& entry : kDTypes) {
    if (entry.dtype == dtype) return entry;
  }
  fail("{} is not an element type", static_cast<int>(dtype));
}

// Leaves room to multiply by an element size and add offsets without overflow.
constexpr int64_t kMaxElements = int64_t{1} << 48;

}  // namespace

size_t size_of(DType dtype) { return facts(dtype).size; }
bool is_float(DType dtype) { return facts(dtype).name.find("float") != std::string_view::npos; }
std::string_view to_string(DType dtype) { return facts(dtype).name; }

std::optional<DType> dtype_from_name(std::string_view name) {
  for (const DTypeFacts& entry : kDTypes) {
    if (entry.name == name) return entry.dtype;
  }
  return std::nullopt;
}

std::optional<DType> dtype_from_number(int64_t number) {
  for (const DTypeFacts& entry : kDTypes) {
    if (static_cast<int64_t>(entry.dtype) == number) return entry.dtype;
  }
  return std::nullopt;
}

int64_t element_count(std::span<const int64_t> shape) {
  // Zeros are left out of the check, so that the strides of an empty tensor fit too.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail("the shape {} has a negative size", shape);
    empty |= size == 0;
    if (size > 0 && (__builtin_mul_overflow(count, size, &count) || count > kMaxElements)) {
      fail("the shape {} has too many elements", shape);
    }
  }
  return empty ? 0 : count;
}

Tensor::Tensor(DType dtype, Shape shape)
    : dtype_(dtype), shape_(std::move(shape)), size_(element_count(shape_)) {
  std::shared_ptr<std::byte> block = allocate(byte_size());
  data_ = block.get();
  owner_ = std::move(block);
}

Tensor::Tensor(DType dtype, Shape shape, const void* data, std::shared_ptr<const void> owner)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      data_(const_cast<void*>(data)),
      owner_(std::move(owner)) {
  if (size_ > 0 && !data) fail("the data of a {}{} tensor is null", dtype_, shape_);
  if (reinterpret_cast<uintptr_t>(data) % size_of(dtype) != 0) {
    fail("the data of a {} tensor must be aligned to {} bytes", dtype_, size_of(dtype));
  }
}

Tensor Tensor::reshaped(Shape shape) const {
  Tensor view(dtype_, std::move(shape), data_, owner_);
  view.expect_size(size_);
  return view;
}

Tensor Tensor::clone() const {
  Tensor copy(dtype_, shape_);
  if (size_ > 0) std::memcpy(copy.data_, data_, byte_size());
  return copy;
}

void Tensor::expect_dtype(DType dtype) const {
  if (dtype != dtype_) fail("expected a {} tensor, found {}", dtype, dtype_);
}

void Tensor::expect_size(size_t size) const {
  if (size != static_cast<size_t>(size_))
    fail("{} elements do not fill the shape {}", size, shape_);
}

}  // namespace burnish
