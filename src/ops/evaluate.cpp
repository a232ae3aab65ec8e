#include "ops/evaluate.h"

#include <utility>

#include "base/error.h"
#include "ops/infer.h"
#include "ops/op.h"
#include "ops/sequence.h"

namespace burnish {
namespace {

std::vector<Type> output_types(const Node& node, std::span<const Tensor* const> inputs) {
  std::vector<Type> types(inputs.size());
  std::vector<const Type*> given(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    types[i] = actual_type(*inputs[i]);
    given[i] = &types[i];
  }
  return infer_outputs(node, given, inputs);
}

// Runs one node, and lets go of each value that nothing else will read.
void step(const Node& node, std::vector<Tensor>& values, std::vector<int>& uses) {
  std::vector<const Tensor*> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) inputs.push_back(id == kNoValue ? nullptr : &values[id]);
  std::vector<Tensor> outputs = evaluate_node(node, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i] != kNoValue) values[node.outputs[i]] = std::move(outputs[i]);
  }
  for (const ValueId id : node.inputs) {
    if (id != kNoValue && --uses[id] == 0) values[id] = {};
  }
}

}  // namespace

std::vector<Tensor> evaluate_node(const Node& node, std::span<const Tensor* const> inputs) {
  const Op& op = op_of(node);
  std::vector<Tensor> outputs;
  for (const Type& type : output_types(node, inputs)) {
    if (op.sizes_from_data) {
      outputs.emplace_back();
      continue;
    }
    if (type.is_sequence()) return {*inputs[0]};  // Only Identity gets here with one.
    Shape shape = type.static_shape().value();
    if (op.kind == OpKind::kView) return {inputs[0]->reshaped(std::move(shape))};
    outputs.emplace_back(type.dtype, std::move(shape));
  }
  op.evaluate({node, inputs, outputs});
  return outputs;
}

Tensor evaluate(std::string op, const std::vector<Tensor>& inputs, Attributes attributes) {
  const Node node = {
      std::move(op), std::vector<ValueId>(inputs.size()), {0}, std::move(attributes)};
  std::vector<const Tensor*> pointers;
  pointers.reserve(inputs.size());
  for (const Tensor& input : inputs) pointers.push_back(&input);
  return evaluate_node(node, pointers)[0];
}

std::vector<Tensor> evaluate_graph(const Graph& graph, std::span<const Tensor> inputs) {
  if (inputs.size() != graph.inputs.size()) {
    fail("the graph takes {} inputs, found {}", graph.inputs.size(), inputs.size());
  }
  std::vector<Tensor> values;
  values.reserve(graph.values.size());
  for (const Value& value : graph.values) values.push_back(value.constant.value_or(Tensor()));
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = inputs[i];

  std::vector<int> uses = count_uses(graph);
  for (const Node& node : graph.nodes) {
    try {
      step(node, values, uses);
    } catch (const Error&) {
      rethrow_with_context(describe(graph, node));
    }
  }

  std::vector<Tensor> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Output& output : graph.outputs) outputs.push_back(values[output.value]);
  return outputs;
}

}  // namespace burnish
