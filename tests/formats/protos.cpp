#include "protos.h"

#include "ir/text.h"

namespace burnish::testing {
namespace {

std::string tensor_proto(std::string_view name, const Tensor& tensor) {
  return tensor_header(name, static_cast<int64_t>(tensor.dtype()), tensor.shape()) +
         field(9, bytes_of(tensor));
}

std::string value_fields(float value) { return float_field(2, value) + field(20, 1); }
std::string value_fields(int64_t value) { return field(3, value) + field(20, 2); }
std::string value_fields(const std::string& value) { return field(4, value) + field(20, 3); }
std::string value_fields(const Tensor& value) {
  return field(5, tensor_proto("", value)) + field(20, 4);
}
std::string value_fields(const std::vector<float>& values) {
  std::string fields;
  for (const float value : values) fields += float_field(7, value);
  return fields + field(20, 6);
}
std::string value_fields(const Ints& values) {
  std::string fields;
  for (const int64_t value : values) fields += field(8, value);
  return fields + field(20, 7);
}

std::string node_of(const Graph& graph, const Node& source) {
  const auto names = [&](const std::vector<ValueId>& ids) {
    std::vector<std::string> result;
    for (const ValueId id : ids) result.push_back(id == kNoValue ? "" : graph[id].name);
    return result;
  };
  std::string attributes;
  for (const auto& [name, value] : source.attributes) {
    attributes += attribute(name, std::visit([](const auto& x) { return value_fields(x); }, value));
  }
  return node(source.op, names(source.inputs), names(source.outputs), attributes);
}

}  // namespace

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

std::string field(int number, int64_t value) { return varint(number << 3) + varint(value); }

std::string field(int number, std::string_view bytes) {
  return varint(number << 3 | 2) + varint(bytes.size()) + std::string(bytes);
}

std::string float_field(int number, float value) {
  return varint(number << 3 | 5) + bytes_of(Tensor::of<float>({}, {value}));
}

std::string bytes_of(const Tensor& tensor) {
  return std::string(std::string_view(static_cast<const char*>(tensor.data()), tensor.byte_size()));
}

std::string tensor_header(std::string_view name, int64_t type, const Shape& shape) {
  std::string fields;
  for (const int64_t size : shape) fields += field(1, size);
  return fields + field(2, type) + field(8, name);
}

std::string attribute(std::string_view name, const std::string& value) {
  return field(5, field(1, name) + value);
}

std::string node(std::string_view op, const std::vector<std::string>& inputs,
                 const std::vector<std::string>& outputs, const std::string& more) {
  std::string fields;
  for (const std::string& name : inputs) fields += field(1, name);
  for (const std::string& name : outputs) fields += field(2, name);
  return field(1, fields + field(4, op) + more);
}

std::string input(std::string_view name, int64_t type, const std::vector<std::string>& sizes) {
  std::string shape;
  for (const std::string& size : sizes) {
    const bool is_number = !size.empty() && size.find_first_not_of("-0123456789") == size.npos;
    shape += field(1, is_number ? field(1, std::stoll(size)) : field(2, size));
  }
  return field(11, field(1, name) + field(2, field(1, field(1, type) + field(2, shape))));
}

std::string output(std::string_view name) { return field(12, field(1, name)); }

std::string initializer(const std::string& tensor) { return field(5, tensor); }

std::string graph_of(std::string_view text) {
  const Graph graph = parse_graph(text);
  std::string fields;
  for (const Node& source : graph.nodes) fields += node_of(graph, source);
  for (const Value& value : graph.values) {
    if (value.constant) fields += initializer(tensor_proto(value.name, *value.constant));
  }
  for (const ValueId id : graph.inputs) {
    std::vector<std::string> sizes;
    for (const Dim& size : *graph[id].type.shape) sizes.push_back(to_string(size));
    fields += input(graph[id].name, static_cast<int64_t>(graph[id].type.dtype), sizes);
  }
  for (const Output& entry : graph.outputs) fields += output(entry.name);
  return fields;
}

std::string model(const std::string& graph, int64_t opset) {
  return field(1, 8) + field(2, "maker") + field(3, "1.0") + field(7, graph) +
         field(8, field(2, opset));
}

}  // namespace burnish::testing
