#include "formats/onnx/nodes.h"

#include "base/error.h"
#include "formats/onnx/origins.h"
#include "formats/wire.h"
#include "ir/elements.h"
#include "ops/custom.h"
#include "ops/infer.h"

namespace burnish::onnx {
namespace {

constexpr Operator kCustom;

// What a program has registered wins, so that it keeps its meaning when a release adds that name.
const Operator* entry_for(const NodeProto& proto) {
  const std::string name = qualified_op(proto);
  return find_custom_op(name) ? &kCustom : find_operator(name);
}

Attribute attribute_value(const AttributeProto& proto, TensorReader& tensors) {
  if (proto.body) return static_cast<int64_t>(*proto.body);
  if (proto.kind == AttributeProto::kInt) return proto.i;
  if (proto.kind == AttributeProto::kFloat) return proto.f;
  if (proto.kind == AttributeProto::kInts) return proto.ints;
  if (proto.kind == AttributeProto::kFloats) return proto.floats;
  if (proto.kind == AttributeProto::kString && is_utf8(proto.s)) return std::string(proto.s);
  if (proto.kind == AttributeProto::kStrings) {
    // The only such lists that operators take hold names, which have no spaces.
    if (std::string names = join(proto.strings, " "); is_utf8(names)) return names;
  }
  const bool is_tensor =
      proto.kind == AttributeProto::kTensor || proto.kind == AttributeProto::kSparseTensor;
  if (is_tensor && proto.tensor) return tensors.read(*proto.tensor);
  fail("the attribute '{}' has no value of a kind that fits it", proto.name);
}

Tensor as_tensor(const Tensor& value) { return value; }
Tensor as_tensor(const std::string& /*value*/) { unsupported("string elements"); }
template <class T>
Tensor as_tensor(const std::vector<T>& values) {
  return Tensor::of({std::ssize(values)}, values);
}
template <class T>
Tensor as_tensor(const T& value) {
  return Tensor::of<T>({}, {value});
}

// Gives the model's names to the values that an expansion has made for its outputs.
std::vector<ValueId> named_results(Graph& graph, const NodeProto& proto, const PendingNode& node,
                                   ValueId first_new) {
  if (node.results.size() < node.needed_outputs) {
    fail("expected at most {} outputs, found {}", node.results.size(), node.needed_outputs);
  }
  std::vector<ValueId> results = node.results;
  results.resize(std::min(results.size(), node.outputs.size()));
  for (size_t index = 0; index < results.size(); ++index) {
    if (results[index] < first_new || proto.outputs[index].empty()) continue;
    graph[results[index]].name = proto.outputs[index];
  }
  return results;
}

}  // namespace

std::string qualified_op(const NodeProto& proto) {
  return cat("{}{}{}", proto.domain, proto.domain.empty() ? "" : ".", proto.op_type);
}

bool is_constant(const NodeProto& proto) {
  return proto.domain.empty() && proto.op_type == "Constant";
}

bool is_known(const NodeProto& proto) { return is_constant(proto) || entry_for(proto); }

Tensor constant_value(const NodeProto& proto, TensorReader& tensors) {
  if (proto.attributes.size() != 1 || proto.outputs.size() != 1) {
    fail("it must have one value and one output");
  }
  const AttributeProto& attribute = proto.attributes[0];
  if (attribute.name.starts_with("value_string")) unsupported("string elements");
  return std::visit([](const auto& value) { return as_tensor(value); },
                    attribute_value(attribute, tensors));
}

PendingNode screen_node(const NodeProto& proto, int64_t opset,
                        const std::unordered_set<std::string_view>* needed, TensorReader& tensors) {
  const Operator& entry = *entry_for(proto);
  PendingNode node;
  const bool is_custom = &entry == &kCustom;
  if (is_custom && !proto.bodies.empty()) unsupported("subgraphs in a custom operator");
  node.op = is_custom ? qualified_op(proto) : std::string(proto.op_type);
  node.opset = opset;
  node.origins = {origin_of(proto)};
  for (const AttributeProto& attribute : proto.attributes) {
    if (!is_custom && !entry.has_attribute(attribute.name))
      unsupported("the attribute '{}'", attribute.name);
    if (node.attributes.has(attribute.name)) {
      fail("the attribute '{}' is given twice", attribute.name);
    }
    node.attributes.set(attribute.name, attribute_value(attribute, tensors));
  }
  for (size_t index = 0; index < proto.outputs.size(); ++index) {
    if (proto.outputs[index].empty()) continue;
    node.outputs.resize(index + 1, kNoValue);
    node.needed.resize(index + 1);
    node.needed[index] = !needed || needed->contains(proto.outputs[index]);
    if (node.needed[index]) node.needed_outputs = index + 1;
  }
  if (node.outputs.empty()) fail("it has no output");
  if (entry.screen) entry.screen(node);
  return node;
}

std::vector<ValueId> append_screened(Graph& graph, const NodeProto& proto, PendingNode node) {
  while (!node.inputs.empty() && node.inputs.back() == kNoValue) node.inputs.pop_back();
  if (const auto upgrade = entry_for(proto)->upgrade) {
    const auto first_new = static_cast<ValueId>(graph.values.size());
    Emitter emit(graph, node);
    upgrade(node, emit);
    if (!node.results.empty()) return named_results(graph, proto, node, first_new);
  }
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    node.outputs[index] = graph.add_value(std::string(proto.outputs[index]));
  }
  infer_node(graph, node);
  return graph.nodes.emplace_back(std::move(static_cast<Node&>(node))).outputs;
}

}  // namespace burnish::onnx
