#include "formats/onnx/tensors.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "formats/identify.h"
#include "formats/raw_tensor.h"
#include "formats/wire.h"
#include "ir/elements.h"

namespace burnish::onnx {
namespace {

namespace fs = std::filesystem;

struct ForeignType {
  int64_t number;
  std::string_view name;
};

constexpr ForeignType kForeignTypes[] = {
    {0, "undefined"},     {8, "string"},          {14, "complex64"},  {15, "complex128"},
    {17, "float8e4m3fn"}, {18, "float8e4m3fnuz"}, {19, "float8e5m2"}, {20, "float8e5m2fnuz"},
    {21, "uint4"},        {22, "int4"},           {23, "float4e2m1"}, {24, "float8e8m0"},
    {25, "uint2"},        {26, "int2"},           {27, "float6e2m3"}, {28, "float6e3m2"},
};

// The field of TensorProto that lists elements of `dtype`.
uint32_t list_field(DType dtype) {
  if (dtype == DType::kFloat32) return 4;
  if (dtype == DType::kInt64) return 7;
  if (dtype == DType::kFloat64) return 10;
  return dtype == DType::kUint32 || dtype == DType::kUint64 ? 11 : 5;
}

// The listed elements, as raw_data would hold them. The 16-bit floats are listed by their bits.
std::string listed_bytes(std::string_view message, DType dtype) {
  const size_t width = size_of(dtype);
  std::string bytes;
  std::vector<int64_t> integers;
  for_each_field(message, [&](const Field& field) {
    if (field.number() != list_field(dtype)) return;
    if (is_float(dtype) && width >= 4) {
      bytes += field.fixed_elements(width == 4 ? Field::kFixed32 : Field::kFixed64);
    } else {
      field.append_integers(integers);
    }
  });
  for (const int64_t& value : integers) bytes.append(reinterpret_cast<const char*>(&value), width);
  return bytes;
}

uint64_t external_number(const TensorProto& proto, std::string_view key, uint64_t fallback) {
  const std::optional<std::string_view> text = find_property(proto.external_data, key);
  if (!text) return fallback;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), number);
  if (error != std::errc() || end != text->data() + text->size()) {
    fail("the external data's {} '{}' is not a number of bytes", key, *text);
  }
  return number;
}

// With links followed as far as the path exists.
fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path result = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) fail("{}: cannot be read: {}", path.string(), error.message());
  return result;
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
         folder.end();
}

// A model from a stranger must not be able to read the user's other files. Download caches link
// both files into one store, so the folder that the model really is in counts too.
void check_confined(const std::string& data_path, const std::string& model_path) {
  const fs::path file = resolved(data_path);
  const fs::path folder = fs::path(model_path).parent_path();
  if (!is_inside(file, resolved(folder.empty() ? "." : folder)) &&
      !is_inside(file, resolved(model_path).parent_path())) {
    fail("the external data '{}' is outside the model's folder; save it beside the model",
         data_path);
  }
}

// For each listed value of a sparse tensor, its position among the dense elements.
std::vector<int64_t> sparse_positions(const Tensor& indices, int64_t count, const Shape& shape) {
  const Shape extents = indices.rank() == 2 ? shape : Shape{element_count(shape)};
  if (indices.dtype() != DType::kInt64 || indices.size() != count * std::ssize(extents)) {
    fail("the sparse indices do not match the values");
  }
  const int64_t* index = indices.values<int64_t>().data();
  std::vector<int64_t> positions(count);
  for (int64_t& position : positions) {
    for (const int64_t extent : extents) {
      if (*index < 0 || *index >= extent) fail("the sparse index {} is out of range", *index);
      position = position * extent + *index++;
    }
  }
  return positions;
}

}  // namespace

std::string element_type_name(int64_t number) {
  if (const std::optional<DType> dtype = dtype_from_number(number)) return cat("{}", *dtype);
  const auto* type = std::ranges::find(kForeignTypes, number, &ForeignType::number);
  return type == std::end(kForeignTypes) ? cat("type{}", number) : std::string(type->name);
}

DType element_type(int64_t number) {
  if (const std::optional<DType> dtype = dtype_from_number(number)) return *dtype;
  if (number <= 0) fail("the element type is missing");
  unsupported("{} elements", element_type_name(number));
}

std::string external_path(const std::string& model_path, const TensorProto& proto) {
  const std::string_view location = find_property(proto.external_data, "location").value_or("");
  return (fs::path(model_path).parent_path() / location.substr(0, location.find('\0'))).string();
}

Tensor TensorReader::read(const TensorProto& proto) {
  try {
    const DType dtype = element_type(proto.data_type);
    if (!proto.parts.empty()) return read_sparse(proto, dtype);
    if (proto.is_external) return read_external(proto, dtype);
    // Some writers add an empty raw_data to a tensor whose elements are listed.
    if (proto.raw_data && !proto.raw_data->empty()) {
      return tensor_from_bytes(dtype, proto.dims, *proto.raw_data, owner_);
    }
    return tensor_from_bytes(dtype, proto.dims, listed_bytes(proto.message, dtype));
  } catch (const UnsupportedError&) {
    throw;
  } catch (const Error&) {
    if (proto.name.empty()) throw;
    rethrow_with_context(cat("tensor '{}'", proto.name));
  }
}

int64_t TensorReader::external_bytes() const {
  int64_t total = 0;
  for (const auto& [path, file] : external_files_) total += std::ssize(file->bytes());
  return total;
}

Tensor TensorReader::read_sparse(const TensorProto& proto, DType dtype) {
  check_rank(proto.dims.size());
  const Tensor values = read(proto.parts[0]);
  Tensor dense(dtype, proto.dims);
  const size_t width = size_of(dtype);
  const auto* value = static_cast<const char*>(values.data());
  for (const int64_t position : sparse_positions(read(proto.parts[1]), values.size(), proto.dims)) {
    std::memcpy(static_cast<char*>(dense.data()) + position * width, value, width);
    value += width;
  }
  return dense;
}

Tensor TensorReader::read_external(const TensorProto& proto, DType dtype) {
  if (path_.empty()) {
    fail("its data is in another file; pass the model's path, or load it with its external data");
  }
  const std::string path = external_path(path_, proto);
  const std::shared_ptr<const MappedFile>& file = open_external(path);
  const std::string_view bytes = file->bytes();
  const uint64_t offset = external_number(proto, "offset", 0);
  uint64_t length = external_number(proto, "length", 0);
  if (length == 0) length = element_count(proto.dims) * size_of(dtype);
  if (offset > bytes.size() || length > bytes.size() - offset) {
    fail(
        "{} is truncated: it has {} bytes, but {} are needed from {} on; download or save it again",
        path, bytes.size(), length, offset);
  }
  return tensor_from_bytes(dtype, proto.dims, bytes.substr(offset, length), file);
}

const std::shared_ptr<const MappedFile>& TensorReader::open_external(const std::string& path) {
  if (const auto open = external_files_.find(path); open != external_files_.end()) {
    return open->second;
  }
  check_confined(path, path_);
  if (std::error_code error; !fs::exists(path, error)) {
    fail("the weights file {} is missing; it must be copied along with the model", path);
  }
  std::shared_ptr<const MappedFile> file = MappedFile::open(path);
  // Weights may well start with zeros, but never with a page of text.
  const std::optional<FileKind> kind = identify(file->bytes());
  if (kind && kind->is_stand_in && !file->bytes().empty() && file->bytes()[0] != '\0') {
    fail("the weights file {} is {}; {}", path, kind->description, kind->cure);
  }
  return external_files_.emplace(path, std::move(file)).first->second;
}

}  // namespace burnish::onnx
