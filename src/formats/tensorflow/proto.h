// TensorFlow's GraphDef, as views into the bytes of a file. Attributes are decoded on request.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "burnish/tensor.h"
#include "ir/attributes.h"

namespace burnish::tensorflow {

// A size of -1 is open. Absent if even the rank is.
using PartialShape = std::optional<Shape>;

// From TensorFlow's DataType. Throws UnsupportedError for strings, complex numbers and handles.
DType element_type(int64_t data_type);
int64_t data_type_of(DType dtype);
std::string element_type_name(int64_t data_type);

PartialShape parse_shape(std::string_view message);
// The result may view `message`, which `owner` keeps alive.
Tensor parse_tensor(std::string_view message, const std::shared_ptr<const void>& owner);
// The elements of a tensor of strings.
std::vector<std::string_view> parse_strings(std::string_view message);

// The value of field `number`, or nothing. Of several, the last counts.
std::string_view find_bytes(std::string_view message, uint32_t number);
std::string_view find_text(std::string_view message, uint32_t number);
int64_t find_integer(std::string_view message, uint32_t number);
std::vector<std::string_view> find_all(std::string_view message, uint32_t number);

struct NodeDef {
  std::string_view name;
  std::string_view op;
  // As the file spells them: "node:1", "^node", or "node:role:1" in a function.
  std::vector<std::string_view> sources;
  // Each with its AttrValue.
  std::vector<std::pair<std::string_view, std::string_view>> attributes;

  // SavedModels leave out attributes that have their default value, so callers must know it.
  bool has(std::string_view attribute) const;
  int64_t integer(std::string_view attribute, int64_t fallback = 0) const;
  float real(std::string_view attribute, float fallback = 0) const;
  bool flag(std::string_view attribute, bool fallback = false) const;
  std::string_view text(std::string_view attribute, std::string_view fallback = "") const;
  Ints ints(std::string_view attribute) const;
  // As TensorFlow numbers them: one, or those of a list.
  Ints data_types(std::string_view attribute) const;
  DType dtype(std::string_view attribute, DType fallback = DType::kFloat32) const;
  // One, or those of a list.
  std::vector<PartialShape> shapes(std::string_view attribute) const;
  std::vector<std::string_view> functions(std::string_view attribute) const;
  // A TensorProto.
  std::string_view tensor(std::string_view attribute) const;
};

struct FunctionDef {
  std::string_view name;
  std::vector<std::string_view> arguments;
  // The tensor that each result is.
  std::vector<std::string_view> results;
  // Nodes that run whether or not a result needs them.
  std::vector<std::string_view> effects;
  std::vector<NodeDef> nodes;
};

struct GraphDef {
  std::vector<NodeDef> nodes;
  std::vector<FunctionDef> functions;
  int64_t producer = 0;
};

GraphDef parse_graph_def(std::string_view message);

}  // namespace burnish::tensorflow
