// ONNX messages, written by hand. A message is the concatenation of its fields.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace burnish::testing {

std::string varint(uint64_t value);
std::string field(int number, int64_t value);
std::string field(int number, std::string_view bytes);
std::string float_field(int number, float value);
std::string bytes_of(const Tensor& tensor);

// A TensorProto, so far without elements.
std::string tensor_header(std::string_view name, int64_t type, const Shape& shape);
// A field of a NodeProto. `value` holds the fields of the attribute other than its name.
std::string attribute(std::string_view name, const std::string& value);

// Fields of a GraphProto. A size is a number if it reads as one.
std::string node(std::string_view op, const std::vector<std::string>& inputs,
                 const std::vector<std::string>& outputs, const std::string& more = "");
std::string input(std::string_view name, int64_t type, const std::vector<std::string>& sizes);
std::string output(std::string_view name);
std::string initializer(const std::string& tensor);
// The fields for a graph in text form, whose operators are then those of any opset.
std::string graph_of(std::string_view text);

std::string model(const std::string& graph, int64_t opset = 17);

}  // namespace burnish::testing
