// The parts of onnx.proto that the importer needs, parsed but not yet judged. Every string is a
// view into the file, and a tensor's elements are not touched until they are needed.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace burnish::onnx {

struct Property {
  std::string_view key;
  std::string_view value;
};

std::optional<std::string_view> find_property(const std::vector<Property>& properties,
                                              std::string_view key);

// Also stands for a SparseTensorProto, whose `parts` are its values and its indices.
struct TensorProto {
  std::string_view name;
  int64_t data_type = 0;
  std::vector<int64_t> dims;
  std::optional<std::string_view> raw_data;
  // The whole message, in which to look for float_data and its relatives.
  std::string_view message;
  bool is_external = false;
  std::vector<Property> external_data;
  std::vector<TensorProto> parts;
};

struct DimensionProto {
  std::optional<int64_t> value;
  std::string_view param;
};

struct ValueInfoProto {
  std::string_view name;
  // "tensor", "sequence", "map" and so on. Empty if no type is given.
  std::string_view kind;
  int64_t elem_type = 0;
  std::optional<std::vector<DimensionProto>> shape;
};

struct GraphProto;

struct AttributeProto {
  // The numbers are AttributeType's.
  enum Kind : uint8_t {
    kOther = 0,
    kFloat = 1,
    kInt = 2,
    kString = 3,
    kTensor = 4,
    kFloats = 6,
    kInts = 7,
    kStrings = 8,
    kSparseTensor = 11,
  };

  std::string_view name;
  Kind kind = kOther;
  float f = 0;
  int64_t i = 0;
  std::string_view s;
  std::vector<float> floats;
  std::vector<int64_t> ints;
  std::vector<std::string_view> strings;
  std::optional<TensorProto> tensor;
  // For a graph, its index in the node's bodies.
  std::optional<size_t> body;
  // Inside a function, the name of the caller's attribute that gives the value.
  std::string_view reference;
};

struct NodeProto {
  std::string_view name;
  std::string_view op_type;
  // Empty for the standard one, however the file spells it.
  std::string_view domain;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;
  // From all attributes that hold graphs.
  std::vector<GraphProto> bodies;
  std::string_view doc_string;
  std::vector<Property> metadata;
  std::string_view overload;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  std::vector<ValueInfoProto> value_infos;
};

struct FunctionProto {
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<NodeProto> nodes;
  // Has the attributes that a call may leave out.
  NodeProto defaults;
  int64_t opset = 0;
};

struct ModelProto {
  std::string_view producer_name;
  std::string_view producer_version;
  // Of the standard domain; zero if the model does not use it.
  int64_t opset = 0;
  GraphProto graph;
  // By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, FunctionProto>
      functions;
  // The names that are not in the file, as inlining makes them.
  std::deque<std::string> strings;
};

// These throw Error if the bytes are not such a message.
ModelProto parse_model(std::string_view bytes);
TensorProto parse_tensor(std::string_view bytes);

}  // namespace burnish::onnx
