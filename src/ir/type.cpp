#include "ir/type.h"

#include "base/format.h"
#include "ir/elements.h"

namespace burnish {

Type type_of(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  Type type = {dtype, to_dims(tensor.shape())};
  const bool countable = dtype == DType::kInt64 || dtype == DType::kInt32 || dtype == DType::kBool;
  if (countable && tensor.rank() <= 1 && tensor.size() <= kMaxContents) {
    type.contents = to_dims(to_ints(tensor));
  }
  return type;
}

std::optional<Tensor> tensor_from_contents(const Type& type) {
  const std::optional<Shape> shape = type.static_shape();
  const std::optional<Ints> values = type.contents ? to_constants(*type.contents) : std::nullopt;
  if (!shape || !values) return std::nullopt;
  return converted(ints_tensor(*values), type.dtype).reshaped(*shape);
}

std::string to_string(const Type& type) {
  if (type.is_sequence()) return "sequence of " + to_string(Type{type.dtype, type.shape});
  return type.shape ? cat("{}{}", type.dtype, *type.shape) : cat("{}[...]", type.dtype);
}

}  // namespace burnish
