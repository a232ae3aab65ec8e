#include "ops/bodies.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "ops/control.h"
#include "ops/infer.h"

namespace burnish {
namespace {

// Attempts multiply where loops nest, so beyond these limits nothing is assumed about shapes.
constexpr int kMaxAttempts = 5;
constexpr int kMaxInnerLoops = 2;

Type without_shape(const Type& type) {
  return {.dtype = type.dtype, .form = type.is_sequence() ? Form::kSequence : Form::kTensor};
}

void infer_body(Graph& body, const std::vector<Type>& inputs) {
  if (body.inputs.size() != inputs.size()) {
    fail("a body has {} inputs, but must have {}", body.inputs.size(), inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) body[body.inputs[i]].type = inputs[i];
  infer_types(body);
}

void infer_branch(Node& node, size_t branch, const std::vector<Type>& inputs) {
  if (node.attributes.has(kBranchErrors[branch])) {
    node.bodies[branch] = {};
    return;
  }
  try {
    infer_body(node.bodies[branch], inputs);
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    give_up_branch(node, branch, error.what());
  }
}

void infer_loop_body(Node& node, const std::vector<Type>& inputs) {
  const Graph& body = node.bodies[0];
  // Each attempt gets a copy: one that assumes too much may give up branches that are needed.
  const auto build = [&](const std::vector<Type>& types) {
    Graph copy = body;
    infer_body(copy, types);
    return copy;
  };
  node.bodies[0] =
      settle_loop_body(inputs, first_captured(node) - kFirstCarriedInput, loop_depth(body), build);
}

}  // namespace

int loop_depth(const Graph& graph) {
  int depth = 0;
  for (const Node& node : graph.nodes) {
    for (const Graph& body : node.bodies) {
      depth = std::max(depth, loop_depth(body) + (node.op == "Loop" ? 1 : 0));
    }
  }
  return depth;
}

const Dim& varying_size() {
  static const Dim kVarying = Dim::unknown();
  return kVarying;
}

Type common_type(const Type& a, const Type& b) {
  if (a.dtype != b.dtype || a.is_sequence() != b.is_sequence()) {
    fail("one value cannot be both {} and {}", a, b);
  }
  if (a == b || b.form == Form::kEmptySequence) return a;
  if (a.form == Form::kEmptySequence) return b;
  Type type = without_shape(a);
  if (!a.shape || a.rank() != b.rank()) return type;
  type.shape = a.shape;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if ((*a.shape)[axis] != (*b.shape)[axis]) (*type.shape)[axis] = varying_size();
  }
  return type;
}

Type with_own_sizes(Type type) {
  if (type.is_sequence() || !type.shape) return type;
  for (Dim& size : *type.shape) {
    if (size == varying_size()) size = Dim::unknown();
  }
  return type;
}

std::optional<size_t> known_branch(const Type& condition) {
  if (condition.contents == Dims{1}) return 0;
  if (condition.contents == Dims{0}) return 1;
  return std::nullopt;
}

void give_up_branch(Node& node, size_t branch, std::string error) {
  node.bodies[branch] = {};
  node.attributes.set(kBranchErrors[branch], std::move(error));
}

Graph settle_loop_body(std::vector<Type> inputs, size_t carried, int inner_loops,
                       const BodyBuilder& build) {
  inputs[0] = {DType::kInt64, Dims()};
  inputs[1] = {DType::kBool, Dims(), Dims{1}};
  const std::span<Type> assumed = std::span(inputs).subspan(kFirstCarriedInput, carried);
  for (Type& type : assumed) type.contents.reset();

  for (int attempt = 1;; ++attempt) {
    if (attempt >= kMaxAttempts || inner_loops > kMaxInnerLoops) {
      std::ranges::transform(assumed, assumed.begin(), without_shape);
    }
    std::vector<Type> given(inputs.size());
    std::ranges::transform(inputs, given.begin(), with_own_sizes);
    Graph body = build(given);
    if (body.outputs.size() < kFirstCarriedOutput + carried) {
      fail("the body has {} outputs, too few for a condition and {} carried values",
           body.outputs.size(), carried);
    }
    bool holds = true;
    for (size_t i = 0; i < carried; ++i) {
      const Type& next = body[body.outputs[kFirstCarriedOutput + i].value].type;
      const Type before = std::exchange(assumed[i], common_type(assumed[i], next));
      holds &= assumed[i] == before;
    }
    if (holds) return body;
  }
}

void infer_bodies(const Graph& graph, Node& node) {
  std::vector<Type> inputs;
  for (const ValueId id : node.inputs) {
    if (id == kNoValue)
      return;  // The node's own rule refuses that, and the wrong number of bodies.
    inputs.push_back(graph[id].type);
  }
  try {
    if (node.op == "Loop") infer_loop_body(node, inputs);
    if (node.op != "If" || node.bodies.size() != 2) return;
    infer_branch(node, 0, inputs);
    infer_branch(node, 1, inputs);
  } catch (const Error&) {
    rethrow_with_context(describe(graph, node));
  }
}

}  // namespace burnish
