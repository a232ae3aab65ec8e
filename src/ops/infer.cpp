#include "ops/infer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "ops/bodies.h"
#include "ops/op.h"

namespace burnish {
namespace {

void check_count(std::string_view what, size_t count, Arity arity) {
  if (count < arity.min) fail("expected at least {} {}, found {}", arity.min, what, count);
  if (count > arity.max) fail("expected at most {} {}, found {}", arity.max, what, count);
}

void check_rank(const Type& type) {
  if (type.rank() > kMaxRank)
    unsupported("rank {} is above the limit of {}", type.rank(), kMaxRank);
}

void check_inputs(const Op& op, std::span<const Type* const> inputs) {
  check_count("inputs", inputs.size(), op.inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) {
      check_rank(*inputs[i]);
      if (inputs[i]->is_sequence() && !op.takes_sequences) {
        fail("input {} is a sequence, but must be a tensor", i);
      }
    } else if (i < op.inputs.min || op.inputs.max == kVariadic) {
      fail("input {} is required, but left out", i);
    }
  }
}

bool all_constant(const std::optional<Dims>& dims) {
  return dims && std::ranges::all_of(*dims, &Dim::is_constant);
}

// Whether the rule was given all that it needs to come up with numbers.
bool is_decided(const Op& op, const Inference& in) {
  if (op.sizes_from_data) return false;
  for (size_t i = 0; i < in.inputs.size(); ++i) {
    if (!in.has(i)) continue;
    if (!all_constant(in[i].shape)) return false;
    if (op.is_shape_input(i) && !in.constant(i) && !all_constant(in[i].contents)) return false;
  }
  return true;
}

void check_shape(const Op& op, const Inference& in, const Type& output) {
  check_rank(output);
  if (const std::optional<Shape> shape = output.static_shape()) {
    element_count(*shape);
  } else if (is_decided(op, in)) {
    fail("the output has too many elements");  // Its size overflowed, and so became a symbol.
  } else if (output.shape) {
    for (const Dim& size : *output.shape) {
      if ((-1 - size).is_nonnegative()) fail("the shape {} has a negative size", *output.shape);
    }
  }
}

// Rules compute contents in 64 bits, and without regard for the limits on them.
bool can_keep_contents(const Type& type) {
  const Dims& contents = *type.contents;
  if (type.rank() != 0 && type.rank() != 1) return false;
  if (contents.size() > kMaxContents || product(*type.shape) != std::ssize(contents)) return false;
  if (type.dtype == DType::kInt64 || type.dtype == DType::kBool) return true;
  return type.dtype == DType::kInt32 && std::ranges::all_of(contents, [](const Dim& element) {
           return !element.is_constant() || std::in_range<int32_t>(element.value());
         });
}

struct Operands {
  Operands(const Graph& graph, const Node& node) {
    for (const ValueId id : node.inputs) {
      types.push_back(id == kNoValue ? nullptr : &graph[id].type);
      constants.push_back(graph.constant(id));
    }
  }

  std::vector<const Type*> types;
  std::vector<const Tensor*> constants;
};

double node_flops(const Graph& graph, const Node& node) {
  if (!node.bodies.empty()) {
    double most = 0;
    for (const Graph& body : node.bodies) most = std::max(most, count_flops(body));
    return most;
  }
  const Operands operands(graph, node);
  const auto is_open = [](const Type* type) { return type && !all_constant(type->shape); };
  if (std::ranges::any_of(operands.types, is_open)) return 0;
  std::vector<Type> outputs = infer_outputs(node, operands.types, operands.constants);
  double elements = 0;
  for (const Type& output : outputs) {
    const std::optional<Shape> shape = output.static_shape();
    if (!shape) return 0;
    elements += static_cast<double>(element_count(*shape));
  }
  const Op& op = op_of(node);
  return op.flops ? op.flops({node, operands.types, operands.constants, outputs}) : elements;
}

}  // namespace

std::vector<Type> infer_outputs(const Node& node, std::span<const Type* const> inputs,
                                std::span<const Tensor* const> constants) {
  BURNISH_CHECK(constants.size() == inputs.size());
  const Op& op = op_of(node);
  check_inputs(op, inputs);
  check_count("outputs", node.outputs.size(), op.outputs);
  check_count("bodies", node.bodies.size(), {op.bodies, op.bodies});
  std::vector<Type> outputs(node.outputs.size());
  const Inference in = {node, inputs, constants, outputs};
  op.infer(in);
  for (Type& output : outputs) {
    check_shape(op, in, output);
    if (output.contents && !can_keep_contents(output)) output.contents.reset();
  }
  return outputs;
}

void infer_node(Graph& graph, const Node& node) {
  try {
    const Operands operands(graph, node);
    std::vector<Type> types = infer_outputs(node, operands.types, operands.constants);
    for (size_t i = 0; i < types.size(); ++i) {
      if (node.outputs[i] != kNoValue) graph[node.outputs[i]].type = std::move(types[i]);
    }
  } catch (const Error&) {
    rethrow_with_context(describe(graph, node));
  }
}

void infer_types(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (!node.bodies.empty()) infer_bodies(graph, node);
    infer_node(graph, node);
  }
}

ValueId append_node(Graph& graph, std::string op, std::vector<ValueId> inputs,
                    Attributes attributes, std::vector<Origin> origins) {
  const ValueId output = graph.add_value(cat("{}_{}", op, graph.values.size()));
  Node node = {
      std::move(op), std::move(inputs), {output}, std::move(attributes), std::move(origins)};
  infer_node(graph, node);
  graph.nodes.push_back(std::move(node));
  return output;
}

double count_flops(const Graph& graph) {
  double flops = 0;
  for (const Node& node : graph.nodes) flops += node_flops(graph, node);
  return flops;
}

}  // namespace burnish
