// The types that a model declares for its inputs and outputs.
#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "formats/onnx/proto.h"
#include "ir/type.h"

namespace burnish::onnx {

// As the file has it, such as "int64[batch,length]" or "sequence".
std::string declared_type_text(const ValueInfoProto& info);

// Gives inputs their types. The runtime holds sizes with one symbol to be equal, so a name that
// only says "any size" must not become one: each such size gets a symbol like "image_dim2".
class InputTypes {
 public:
  explicit InputTypes(const std::vector<ValueInfoProto>& inputs);

  // Throws UnsupportedError unless `info` is a tensor of an element type that Burnish has.
  Type declared(const ValueInfoProto& info);
  // For an inner tensor that becomes an input: computed sizes become symbols of their own.
  Type detached(std::string_view name, const Type& inferred);

 private:
  Dim new_symbol(std::string_view input, size_t axis);

  std::unordered_set<std::string> taken_;
  // The names that do mean one size wherever they appear.
  std::unordered_set<std::string_view> meaningful_;
};

}  // namespace burnish::onnx
