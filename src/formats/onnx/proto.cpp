#include "formats/onnx/proto.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "formats/wire.h"
#include "ir/graph.h"

// The numbers in each `switch` are the field numbers of onnx.proto.
namespace burnish::onnx {
namespace {

// Free text is not worth refusing a model for.
std::string_view remark(const Field& field) { return is_utf8(field.bytes()) ? field.bytes() : ""; }

std::string_view parse_domain(const Field& field) {
  return field.text() == "ai.onnx" ? "" : field.text();
}

Property parse_property(std::string_view bytes) {
  Property property;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() == 1) property.key = remark(field);
    if (field.number() == 2) property.value = remark(field);
  });
  return property;
}

TensorProto parse_sparse_tensor(std::string_view bytes) {
  TensorProto tensor;
  tensor.parts.resize(2);
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() <= 2) tensor.parts[field.number() - 1] = parse_tensor(field.bytes());
    if (field.number() == 3) field.append_integers(tensor.dims);
  });
  tensor.name = tensor.parts[0].name;
  tensor.data_type = tensor.parts[0].data_type;
  return tensor;
}

std::vector<DimensionProto> parse_shape(std::string_view bytes) {
  std::vector<DimensionProto> shape;
  for_each_field(bytes, [&](const Field& entry) {
    if (entry.number() != 1) return;
    DimensionProto& dimension = shape.emplace_back();
    for_each_field(entry.bytes(), [&](const Field& field) {
      if (field.number() == 1) dimension = {field.integer(), ""};
      if (field.number() == 2) dimension = {std::nullopt, field.text()};
    });
  });
  return shape;
}

void parse_type(std::string_view bytes, ValueInfoProto& info) {
  for_each_field(bytes, [&](const Field& kind) {
    if (kind.number() == 4) info.kind = "sequence";
    if (kind.number() == 5) info.kind = "map";
    if (kind.number() == 7) info.kind = "opaque";
    if (kind.number() == 8) info.kind = "sparse tensor";
    if (kind.number() == 9) info.kind = "optional";
    if (kind.number() != 1) return;
    info.kind = "tensor";
    for_each_field(kind.bytes(), [&](const Field& field) {
      if (field.number() == 1) info.elem_type = field.integer();
      if (field.number() == 2) info.shape = parse_shape(field.bytes());
    });
  });
}

ValueInfoProto parse_value_info(std::string_view bytes) {
  ValueInfoProto info;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() == 1) info.name = field.text();
    if (field.number() == 2) parse_type(field.bytes(), info);
  });
  return info;
}

void append_floats(const Field& field, std::vector<float>& values) {
  const std::string_view bytes = field.fixed_elements(Field::kFixed32);
  for (size_t at = 0; at < bytes.size(); at += sizeof(float)) {
    std::memcpy(&values.emplace_back(), bytes.data() + at, sizeof(float));
  }
}

// Reads `field` if it holds the attribute's value, and says of which kind that is.
AttributeProto::Kind parse_attribute_value(const Field& field, AttributeProto& attribute) {
  switch (field.number()) {
    // clang-format off
    case 2:  attribute.f = field.real();                            return AttributeProto::kFloat;
    case 3:  attribute.i = field.integer();                         return AttributeProto::kInt;
    case 4:  attribute.s = field.bytes();                           return AttributeProto::kString;
    case 5:  attribute.tensor = parse_tensor(field.bytes());        return AttributeProto::kTensor;
    case 7:  append_floats(field, attribute.floats);                return AttributeProto::kFloats;
    case 8:  field.append_integers(attribute.ints);                 return AttributeProto::kInts;
    case 9:  attribute.strings.push_back(field.bytes());            return AttributeProto::kStrings;
    case 22: attribute.tensor = parse_sparse_tensor(field.bytes()); return AttributeProto::kTensor;
    default:                                                        return AttributeProto::kOther;
      // clang-format on
  }
}

void parse_graph(std::string_view bytes, int depth, GraphProto& graph);

void parse_attribute(std::string_view bytes, int depth, NodeProto& node) {
  AttributeProto attribute;
  int64_t declared = 0;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() == 1) attribute.name = field.text();
    if (field.number() == 20) declared = field.integer();
    if (field.number() == 21) attribute.reference = field.text();
    if (field.number() == 6) attribute.body = node.bodies.size();
    if (field.number() == 6 || field.number() == 11) {
      parse_graph(field.bytes(), depth + 1, node.bodies.emplace_back());
    }
    const AttributeProto::Kind kind = parse_attribute_value(field, attribute);
    if (kind != AttributeProto::kOther) attribute.kind = kind;
  });
  if (attribute.name.empty()) fail("an attribute has no name");
  // Old files declare no kind, and some writers leave out a value that is zero or empty.
  if (declared > 0 && declared <= UINT8_MAX) {
    attribute.kind = static_cast<AttributeProto::Kind>(declared);
  }
  node.attributes.push_back(std::move(attribute));
}

NodeProto parse_node(std::string_view bytes, int depth) {
  NodeProto node;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number()) {
      // clang-format off
      case 1: node.inputs.push_back(field.text()); break;
      case 2: node.outputs.push_back(field.text()); break;
      case 3: node.name = remark(field); break;
      case 4: node.op_type = field.text(); break;
      case 5: parse_attribute(field.bytes(), depth, node); break;
      case 6: node.doc_string = remark(field); break;
      case 7: node.domain = parse_domain(field); break;
      case 8: node.overload = field.text(); break;
      case 9: node.metadata.push_back(parse_property(field.bytes())); break;
      default: break;
        // clang-format on
    }
  });
  if (node.op_type.empty()) fail("a node has no operator");
  return node;
}

void parse_graph(std::string_view bytes, int depth, GraphProto& graph) {
  if (depth > kMaxNesting) unsupported("subgraphs are nested more than {} deep", kMaxNesting);
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number()) {
      // clang-format off
      case 1:  graph.nodes.push_back(parse_node(field.bytes(), depth)); break;
      case 5:  graph.initializers.push_back(parse_tensor(field.bytes())); break;
      case 11: graph.inputs.push_back(parse_value_info(field.bytes())); break;
      case 12: graph.outputs.push_back(parse_value_info(field.bytes())); break;
      case 13: graph.value_infos.push_back(parse_value_info(field.bytes())); break;
      case 15: graph.initializers.push_back(parse_sparse_tensor(field.bytes())); break;
      default: break;
        // clang-format on
    }
  });
}

void parse_opset(std::string_view bytes, int64_t& opset) {
  std::string_view domain;
  int64_t version = 0;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number() == 1) domain = parse_domain(field);
    if (field.number() == 2) version = field.integer();
  });
  if (domain.empty()) opset = std::max(opset, version);
}

void parse_function(std::string_view bytes, ModelProto& model) {
  FunctionProto function;
  NodeProto call;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number()) {
      // clang-format off
      case 1:  call.op_type = field.text(); break;
      case 4:  function.inputs.push_back(field.text()); break;
      case 5:  function.outputs.push_back(field.text()); break;
      case 7:  function.nodes.push_back(parse_node(field.bytes(), 0)); break;
      case 9:  parse_opset(field.bytes(), function.opset); break;
      case 10: call.domain = parse_domain(field); break;
      case 11: parse_attribute(field.bytes(), 0, function.defaults); break;
      case 13: call.overload = field.text(); break;
      default: break;
        // clang-format on
    }
  });
  model.functions[{call.domain, call.op_type, call.overload}] = std::move(function);
}

}  // namespace

std::optional<std::string_view> find_property(const std::vector<Property>& properties,
                                              std::string_view key) {
  const auto found = std::ranges::find(properties, key, &Property::key);
  return found == properties.end() ? std::nullopt : std::optional(found->value);
}

TensorProto parse_tensor(std::string_view bytes) {
  TensorProto tensor;
  tensor.message = bytes;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number()) {
      // clang-format off
      case 1:  field.append_integers(tensor.dims); break;
      case 2:  tensor.data_type = field.integer(); break;
      case 8:  tensor.name = field.text(); break;
      case 9:  tensor.raw_data = field.bytes(); break;
      case 13: tensor.external_data.push_back(parse_property(field.bytes())); break;
      case 14: tensor.is_external = field.integer() == 1; break;
      default: break;
        // clang-format on
    }
  });
  return tensor;
}

ModelProto parse_model(std::string_view bytes) {
  ModelProto model;
  int64_t ir_version = 0;
  bool has_graph = false;
  bool has_opsets = false;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number()) {
      // clang-format off
      case 1:  ir_version = field.integer(); break;
      case 2:  model.producer_name = remark(field); break;
      case 3:  model.producer_version = remark(field); break;
      case 7:  parse_graph(field.bytes(), 0, model.graph); has_graph = true; break;
      case 8:  parse_opset(field.bytes(), model.opset); has_opsets = true; break;
      case 25: parse_function(field.bytes(), model); break;
      default: break;
        // clang-format on
    }
  });
  if (!has_graph) fail("it has no graph");
  if (!has_opsets) {
    // The list came with IR version 3.
    if (ir_version != 1 && ir_version != 2) fail("it names no opset");
    model.opset = 1;
  }
  return model;
}

}  // namespace burnish::onnx
