#include <optional>
#include <protozero/pbf_writer.hpp>
#include <set>
#include <unordered_set>
#include <utility>
#include <variant>

#include "base/error.h"
#include "base/file.h"
#include "base/math.h"
#include "burnish/version.h"
#include "formats/onnx/proto.h"
#include "formats/onnx/standard_form.h"
#include "formats/onnx_writer.h"
#include "ops/control.h"
#include "ops/rules.h"

namespace burnish {
namespace onnx {
namespace {

// The tags are those of onnx.proto, and a comment names each field.
using Message = protozero::pbf_writer;
using ValueNames = std::vector<std::string>;

// protozero drops a nested message that stays empty, but an empty shape is a scalar's.
template <class Fill>
void add_message(Message& parent, uint32_t tag, const Fill& fill) {
  std::string bytes;
  Message message(bytes);
  fill(message);
  parent.add_message(tag, bytes);
}

void add_tensor_type(Message& type_proto, const Type& type) {
  Message tensor(type_proto, 1);
  tensor.add_int32(1, static_cast<int32_t>(type.dtype));  // elem_type
  if (!type.shape) return;
  add_message(tensor, 2, [&](Message& shape) {
    for (const Dim& size : *type.shape) {
      add_message(shape, 1, [&](Message& dim) {
        if (size.is_constant()) dim.add_int64(1, size.value());       // dim_value
        if (const auto name = size.name()) dim.add_string(2, *name);  // dim_param
      });
    }
  });
}

void add_value_info(Message& graph, uint32_t tag, const std::string& name, const Type& type) {
  Message info(graph, tag);
  info.add_string(1, name);
  Message type_proto(info, 2);
  if (!type.is_sequence()) return add_tensor_type(type_proto, type);
  Message sequence(type_proto, 4);
  Message item(sequence, 1);
  add_tensor_type(item, {type.dtype});
}

int64_t constant_bytes(const Graph& graph) {
  int64_t total = 0;
  for (const Value& value : graph.values) {
    if (value.constant) total += static_cast<int64_t>(value.constant->byte_size());
  }
  for (const Node& node : graph.nodes) {
    for (const Graph& body : node.bodies) total += constant_bytes(body);
  }
  return total;
}

// ONNX wants each name once in the whole model, bodies included.
class Namer {
 public:
  bool claim(const std::string& name) { return taken_.insert(name).second; }

  std::string fresh(const std::string& wanted) {
    std::string name = wanted;
    while (name.empty() || !claim(name)) name = cat("{}_{}", wanted, ++suffix_);
    return name;
  }

 private:
  std::unordered_set<std::string> taken_;
  int64_t suffix_ = 0;
};

class Writer {
 public:
  Writer(const std::string& path, bool external) : file_(path) {
    if (!external) return;
    const std::string data_path = external_data_path(path);
    data_.emplace(data_path);
    data_name_ = data_path.substr(data_path.rfind('/') + 1);
  }

  void write(const Graph& graph) {
    const int64_t opset = required_opset(graph);
    std::string bytes;
    Message model(bytes);
    model.add_int64(1, opset > 23 ? 13 : opset > 22 ? 11 : 10);  // ir_version
    model.add_string(2, "burnish");                              // producer_name
    model.add_string(3, BURNISH_VERSION);                        // producer_version
    add_main_graph(model, graph);
    Message(model, 8).add_int64(2, opset);  // opset_import
    for (const std::string& domain : domains_) {
      Message import(model, 8);
      import.add_string(1, domain);
      import.add_int64(2, 1);
    }
    file_.write(bytes);
    if (data_) data_->commit();
    file_.commit();
  }

 private:
  static constexpr uint32_t kInput = 11;
  static constexpr uint32_t kOutput = 12;

  void add_main_graph(Message& model, const Graph& graph) {
    Message message(model, 7);
    ValueNames names(graph.values.size());
    for (const ValueId id : graph.inputs) {
      values_.claim(names[id] = graph[id].name);
      add_value_info(message, kInput, names[id], graph[id].type);
    }
    ValueNames outputs;
    for (const Output& output : graph.outputs) {
      if (!values_.claim(output.name) && names[output.value] != output.name) {
        unsupported("the output '{}' has the name of an input, which ONNX forbids", output.name);
      }
      add_value_info(message, kOutput, outputs.emplace_back(output.name), graph[output.value].type);
    }
    add_contents(message, graph, names, outputs);
  }

  // Captured values go by their outer names. Sizes are left open, as iterations may change them.
  void add_body(Message& attribute, const Node& node, const Graph& body, const ValueNames& outer) {
    Message message(attribute, 6);
    ValueNames names(body.values.size());
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      const ValueId id = body.inputs[i];
      if (i >= first_captured(node) || node.op == "If") {
        names[id] = outer[node.inputs[i]];
        continue;
      }
      Type type = body[id].type;
      if (i >= kFirstCarriedInput) type.shape.reset();
      add_value_info(message, kInput, names[id] = values_.fresh(body[id].name), type);
    }
    ValueNames outputs;
    for (const Output& output : body.outputs) {
      Type type = body[output.value].type;
      if (type.shape) type.shape = unknown_dims(type.rank());
      add_value_info(message, kOutput, outputs.emplace_back(values_.fresh(output.name)), type);
    }
    add_contents(message, body, names, outputs);
  }

  // `names` holds those of the inputs, and `outputs` what the outputs are to be called.
  void add_contents(Message& message, const Graph& graph, ValueNames& names,
                    const ValueNames& outputs) {
    message.add_string(2, "burnish");  // name
    for (size_t i = 0; i < outputs.size(); ++i) {
      const ValueId id = graph.outputs[i].value;
      if (names[id].empty() && !graph.constant(id)) names[id] = outputs[i];
    }
    const std::vector<int> uses = count_uses(graph);
    for (ValueId id = 0; id < std::ssize(names); ++id) {
      if (names[id].empty()) names[id] = values_.fresh(graph[id].name);
      if (graph.constant(id) && uses[id] > 0) add_tensor(message, names[id], *graph.constant(id));
    }
    for (const Node& node : graph.nodes) add_node(message, node, names);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string& source = names[graph.outputs[i].value];
      if (source != outputs[i]) add_node(message, {"Identity", {0}, {1}}, {source, outputs[i]});
    }
  }

  void add_node(Message& graph, const Node& node, const ValueNames& names) {
    Message message(graph, 1);
    const size_t inputs = node.bodies.empty() ? node.inputs.size() : first_captured(node);
    for (size_t i = 0; i < inputs; ++i) {
      message.add_string(1, node.has_input(i) ? names[node.inputs[i]] : "");
    }
    for (const ValueId id : node.outputs) {
      message.add_string(2, id == kNoValue ? values_.fresh("unused") : names[id]);
    }
    message.add_string(3, nodes_.fresh(node.origins.empty() ? node.op : node.origins[0].node));
    // Only a custom operator's name has a domain in front.
    const size_t type_start = node.op.rfind('.') + 1;
    message.add_string(4, node.op.substr(type_start));
    if (type_start > 0) {
      message.add_string(7, *domains_.insert(node.op.substr(0, type_start - 1)).first);
    }
    for (const auto& [name, value] : node.attributes) {
      if (name == "carried") continue;
      Message attribute(message, 5);
      attribute.add_string(1, name);
      const auto add = [&](const auto& alternative) { return add_value(attribute, alternative); };
      attribute.add_int32(20, std::visit(add, value));  // type
    }
    for (size_t i = 0; i < node.bodies.size(); ++i) {
      Message attribute(message, 5);
      attribute.add_string(1, node.op != "If" ? "body" : i == 0 ? "then_branch" : "else_branch");
      add_body(attribute, node, node.bodies[i], names);
      attribute.add_int32(20, 5);  // type: GRAPH
    }
  }

  template <class T>
  AttributeProto::Kind add_value(Message& attribute, const T& value) {
    if constexpr (std::is_same_v<T, float>) {
      attribute.add_float(2, value);
      return AttributeProto::kFloat;
    } else if constexpr (std::is_same_v<T, int64_t>) {
      attribute.add_int64(3, value);
      return AttributeProto::kInt;
    } else if constexpr (std::is_same_v<T, std::string>) {
      attribute.add_string(4, value);
      return AttributeProto::kString;
    } else if constexpr (std::is_same_v<T, Tensor>) {
      add_tensor(attribute, "value", value);
      return AttributeProto::kTensor;
    } else if constexpr (std::is_same_v<T, Ints>) {
      for (const int64_t number : value) attribute.add_int64(8, number);
      return AttributeProto::kInts;
    } else {
      for (const float number : value) attribute.add_float(7, number);
      return AttributeProto::kFloats;
    }
  }

  // A graph's initializers and an attribute's tensor have the same tag.
  void add_tensor(Message& parent, const std::string& name, const Tensor& tensor) {
    // Shape inference reads only the constants that are in the file.
    constexpr size_t kLeastExternalBytes = 1024;
    Message message(parent, 5);
    for (const int64_t size : tensor.shape()) message.add_int64(1, size);  // dims
    message.add_int32(2, static_cast<int32_t>(tensor.dtype()));            // data_type
    message.add_string(8, name);
    if (data_ && tensor.byte_size() >= kLeastExternalBytes) return add_external(message, tensor);
    message.add_bytes(9, static_cast<const char*>(tensor.data()), tensor.byte_size());  // raw_data
  }

  // At a page boundary, so that readers can map it.
  void add_external(Message& message, const Tensor& tensor) {
    const int64_t offset = round_up(data_size_, 4096);
    data_->write(std::string(offset - data_size_, '\0'));
    data_->write(tensor.data(), tensor.byte_size());
    data_size_ = offset + static_cast<int64_t>(tensor.byte_size());
    const auto add_property = [&](const char* key, const std::string& value) {
      Message property(message, 13);  // external_data
      property.add_string(1, key);
      property.add_string(2, value);
    };
    add_property("location", data_name_);
    add_property("offset", cat("{}", offset));
    add_property("length", cat("{}", tensor.byte_size()));
    message.add_int32(14, 1);  // data_location: EXTERNAL
  }

  AtomicFile file_;
  std::optional<AtomicFile> data_;
  std::string data_name_;
  int64_t data_size_ = 0;
  Namer values_;
  Namer nodes_;
  std::set<std::string> domains_;
};

}  // namespace
}  // namespace onnx

void write_onnx(Graph graph, const std::string& path, int64_t max_inline_bytes) {
  onnx::make_standard(graph);
  graph.compact();
  onnx::Writer(path, onnx::constant_bytes(graph) > max_inline_bytes).write(graph);
}

}  // namespace burnish
