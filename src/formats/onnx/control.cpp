// If, Loop, Scan and sequences. Upgrades go by the types of their inputs, so a loop's body is read
// again whenever the types that it was read for turn out not to hold in every iteration.
#include "formats/onnx/control.h"

#include "ops/control.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "formats/expression.h"
#include "formats/onnx/families.h"
#include "formats/onnx/tensors.h"
#include "ops/axes.h"
#include "ops/bodies.h"
#include "ops/infer.h"

namespace burnish::onnx {
namespace {

using Values = std::vector<ValueId>;

const GraphProto& body_of(const PendingNode& node, std::string_view attribute) {
  const auto index = static_cast<size_t>(node.attributes.get<int64_t>(attribute));
  if (!node.scope || index >= node.scope->bodies.size()) {
    fail("the attribute '{}' must be a graph", attribute);
  }
  return node.scope->bodies[index];
}

int loop_depth(const GraphProto& graph) {
  int depth = 0;
  for (const NodeProto& node : graph.nodes) {
    for (const GraphProto& body : node.bodies) {
      depth = std::max(depth, loop_depth(body) + (node.op_type == "If" ? 0 : 1));
    }
  }
  return depth;
}

std::vector<Type> types_of(const Values& values, const Emitter& emit) {
  std::vector<Type> types;
  for (const ValueId id : values) types.push_back(emit.type(id));
  return types;
}

Graph start_body(const std::vector<Type>& inputs) {
  Graph body;
  for (const Type& type : inputs) body.add_input(cat("in{}", body.inputs.size()), type);
  return body;
}

Graph finish_body(Graph body, const Values& outputs) {
  std::set<std::string> names;
  for (const ValueId id : body.inputs) {
    while (!names.insert(body[id].name).second) body[id].name += '_';
  }
  for (const ValueId id : outputs) body.outputs.push_back({cat("out{}", body.outputs.size()), id});
  body.compact();
  return body;
}

// Appends a node whose bodies are ready, with the captured values as its last inputs.
Values append_control(const PendingNode& source, Node node, size_t outputs) {
  Graph& graph = source.scope->graph;
  node.inputs.insert(node.inputs.end(), source.scope->captured.begin(),
                     source.scope->captured.end());
  node.origins = source.origins;
  if (outputs < source.outputs.size()) {
    fail("it has {} outputs, but its body gives {}", source.outputs.size(), outputs);
  }
  for (size_t i = 0; i < outputs; ++i) node.outputs.push_back(graph.add_value(node.op));
  infer_node(graph, node);
  return graph.nodes.emplace_back(std::move(node)).outputs;
}

void upgrade_if(PendingNode& node, Emitter& emit) {
  if (node.inputs.size() != 1) fail("expected 1 input, found {}", node.inputs.size());
  const GraphProto* protos[] = {&body_of(node, "then_branch"), &body_of(node, "else_branch")};
  Node result = {.op = "If", .inputs = node.inputs, .bodies = {Graph(), Graph()}};
  for (size_t branch = 0; branch < 2; ++branch) {
    try {
      Graph body = start_body(types_of(node.inputs, emit));
      const Values outputs = node.scope->read(*protos[branch], body, {});
      result.bodies[branch] = finish_body(std::move(body), outputs);
    } catch (const InternalError&) {
      throw;
    } catch (const UnsupportedError&) {
      throw;
    } catch (const Error& error) {
      give_up_branch(result, branch, error.what());
    }
  }
  node.results = append_control(node, std::move(result), protos[0]->outputs.size());
}

// `inputs` starts with the trip count, the condition and the carried values. `fill` adds the nodes
// to a body that has an input for each, and returns its outputs.
Values append_loop(const PendingNode& node, const Emitter& emit, const Values& inputs,
                   size_t carried, const std::function<Values(Graph&)>& fill) {
  const auto build = [&](const std::vector<Type>& types) {
    Graph body = start_body(types);
    const Values outputs = fill(body);
    return finish_body(std::move(body), outputs);
  };
  Node loop = {"Loop", inputs, {}, {{"carried", static_cast<int64_t>(carried)}}};
  loop.bodies.push_back(
      settle_loop_body(types_of(inputs, emit), carried, loop_depth(body_of(node, "body")), build));
  const size_t outputs = loop.bodies[0].outputs.size() - kFirstCarriedOutput;
  return append_control(node, std::move(loop), outputs);
}

void upgrade_loop(PendingNode& node, Emitter& emit) {
  const GraphProto& proto = body_of(node, "body");
  Values inputs = node.inputs;
  inputs.resize(std::max(inputs.size(), kFirstCarriedInput), kNoValue);
  if (inputs[0] == kNoValue) inputs[0] = emit.tensor("count", Tensor::of<int64_t>({}, {INT64_MAX}));
  if (inputs[1] == kNoValue) inputs[1] = emit.scalar("go", DType::kBool, 1);

  const auto fill = [&](Graph& body) {
    Values arguments = body.inputs;
    // A body may ask for its iteration and its condition as vectors.
    for (size_t i = 0; i < std::min(kFirstCarriedInput, proto.inputs.size()); ++i) {
      if (!proto.inputs[i].shape || proto.inputs[i].shape->size() != 1) continue;
      Emitter inside(body, node);
      arguments[i] = Expr(inside, arguments[i]).unsqueeze({0});
    }
    return node.scope->read(proto, body, arguments);
  };
  node.results = append_loop(node, emit, inputs, inputs.size() - kFirstCarriedInput, fill);
}

// One of Scan's lists of axes or directions.
Ints scan_setting(const PendingNode& node, std::string_view name, size_t count) {
  Ints values = node.attributes.get<Ints>(name, Ints(count));
  if (values.size() != count)
    fail("'{}' has {} entries, but must have {}", name, values.size(), count);
  return values;
}

// Turns a Loop's stack into a Scan's output.
Expr arrange_stack(Expr stack, int64_t axis, bool reversed) {
  if (reversed) {
    const Expr last = stack.ints({-1});
    stack = stack("Slice", {last, stack.ints({INT64_MIN}), stack.ints({0}), last});
  }
  if (axis == 0) return stack;
  Ints perm = all_axes(stack.rank());
  std::rotate(perm.begin(), perm.begin() + 1,
              perm.begin() + 1 + normalize_axis(axis, stack.rank()));
  return stack.transpose(perm);
}

void screen_scan(PendingNode& node) {
  if (node.opset < 9) unsupported("the batched form of opset 8");
}

// A Loop that carries the states, and whose body picks its items out of the scanned inputs.
void upgrade_scan(PendingNode& node, Emitter& emit) {
  const GraphProto& proto = body_of(node, "body");
  const auto scanned = static_cast<size_t>(node.attributes.get<int64_t>("num_scan_inputs"));
  if (scanned < 1 || scanned > node.inputs.size()) fail("num_scan_inputs is out of range");
  const size_t states = node.inputs.size() - scanned;
  const Ints axes = scan_setting(node, "scan_input_axes", scanned);
  const Ints backwards = scan_setting(node, "scan_input_directions", scanned);
  const Expr length = emit.input(states).shape().gather(emit.input(states).ints({axes[0]}));
  Values inputs = {length, emit.scalar("go", DType::kBool, 1)};
  inputs.insert(inputs.end(), node.inputs.begin(), node.inputs.end());

  node.results = append_loop(node, emit, inputs, states, [&](Graph& body) {
    Emitter inside(body, node);
    const Expr step(inside, body.inputs[0]);
    Values arguments(body.inputs.begin() + kFirstCarriedInput, body.inputs.end());
    for (size_t i = 0; i < scanned; ++i) {
      ValueId& argument = arguments[states + i];
      argument = Expr(inside, argument).gather(backwards[i] ? -1 - step : step, axes[i]);
    }
    Values outputs = node.scope->read(proto, body, arguments);
    outputs.insert(outputs.begin(), body.inputs[1]);
    return outputs;
  });

  const size_t stacks = node.results.size() - states;
  const Ints output_axes = scan_setting(node, "scan_output_axes", stacks);
  const Ints reversed = scan_setting(node, "scan_output_directions", stacks);
  for (size_t i = 0; i < stacks; ++i) {
    ValueId& result = node.results[states + i];
    result = arrange_stack({emit, result}, output_axes[i], reversed[i] != 0);
  }
}

void screen_empty_sequence(PendingNode& node) {
  if (node.attributes.has("dtype")) element_type(node.attributes.get<int64_t>("dtype"));
}

constexpr Operator kControlOperators[] = {
    {"ConcatFromSequence", "axis new_axis"},
    {"If", "else_branch then_branch", upgrade_if},
    {"Loop", "body", upgrade_loop},
    {"Scan",
     "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions",
     upgrade_scan, screen_scan},
    {"SequenceAt"},
    {"SequenceConstruct"},
    {"SequenceEmpty", "dtype", nullptr, screen_empty_sequence},
    {"SequenceErase"},
    {"SequenceInsert"},
    {"SequenceLength"},
    {"SplitToSequence", "axis keepdims"},
};

}  // namespace

std::span<const Operator> control_operators() { return kControlOperators; }

}  // namespace burnish::onnx
