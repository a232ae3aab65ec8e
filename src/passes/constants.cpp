#include "passes/constants.h"

#include <cstring>
#include <utility>

#include "ir/elements.h"
#include "ops/evaluate.h"
#include "ops/op.h"
#include "ops/random.h"
#include "passes/indices.h"

namespace burnish {
namespace {

// How many nodes a question about one value may visit. This bounds its time and its recursion.
constexpr int kMaxVisits = 16;

std::optional<std::vector<Tensor>> try_evaluate(const Node& node,
                                                const std::vector<const Tensor*>& inputs) {
  // A loop may take any time at all.
  if (is_random(node) || !node.bodies.empty()) return std::nullopt;
  try {
    return evaluate_node(node, inputs);
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<Tensor> compute_small(const Rewriter& graph, ValueId id, int& visits_left) {
  const std::optional<int64_t> size = static_size(graph.type(id));
  if (!size || *size > kMaxContents) return std::nullopt;
  if (const Tensor* constant = graph.constant(id)) return *constant;
  if (std::optional<Tensor> contents = tensor_from_contents(graph.type(id))) return contents;
  const Node* node = graph.producer(id);
  if (!node || --visits_left < 0) return std::nullopt;

  std::vector<std::optional<Tensor>> operands(node->inputs.size());
  std::vector<const Tensor*> inputs(node->inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!node->has_input(index)) continue;
    operands[index] = compute_small(graph, node->inputs[index], visits_left);
    if (!operands[index]) return std::nullopt;
    inputs[index] = &*operands[index];
  }
  const auto results = try_evaluate(*node, inputs);
  return results ? std::optional(results->front()) : std::nullopt;
}

std::optional<double> uniform_element(const Tensor& tensor) {
  if (tensor.size() == 0) return std::nullopt;
  const auto* bytes = static_cast<const char*>(tensor.data());
  const size_t width = size_of(tensor.dtype());
  if (std::memcmp(bytes, bytes + width, tensor.byte_size() - width) != 0) return std::nullopt;
  return to_doubles(Tensor(tensor.dtype(), {}, bytes))[0];
}

std::optional<double> find_uniform(const Rewriter& graph, ValueId id, int& visits_left) {
  if (const Tensor* constant = graph.constant(id)) return uniform_element(*constant);
  const Node* node = graph.producer(id);
  if (!node || --visits_left < 0) return std::nullopt;
  const auto operand = [&](int index) {
    return find_uniform(graph, node->inputs[index], visits_left);
  };

  if (node->op == "ConstantOfShape") {
    return node->attributes.has("value") ? uniform_element(node->attributes.get<Tensor>("value"))
                                         : 0.0;
  }
  if (node->op == "Expand" || op_of(*node).kind == OpKind::kView) return operand(0);
  if (node->op == "Not") {
    const std::optional<double> truth = operand(0);
    return truth ? std::optional(1 - *truth) : std::nullopt;
  }
  // Exported attention masks start from arange(length) >= 0.
  if (node->op == "GreaterOrEqual" || node->op == "Less") {
    if (!index_steps(graph, node->inputs[0]) || operand(1) != 0) return std::nullopt;
    return node->op == "Less" ? 0 : 1;
  }
  if (node->op != "Where") return std::nullopt;
  const std::optional<double> condition = operand(0);
  return condition ? operand(*condition != 0 ? 1 : 2) : std::nullopt;
}

}  // namespace

std::optional<int64_t> static_size(const Type& type) {
  constexpr int64_t kBeyondMemory = int64_t{1} << 40;
  const std::optional<Shape> shape = type.static_shape();
  if (!shape || type.is_sequence()) return std::nullopt;
  int64_t size = 1;
  for (const int64_t extent : *shape) {
    if (__builtin_mul_overflow(size, extent, &size) || size > kBeyondMemory) return std::nullopt;
  }
  return size;
}

bool replace_by_results(Rewriter& graph, const Node& root) {
  std::vector<const Tensor*> inputs;
  for (const ValueId id : root.inputs) inputs.push_back(graph.constant(id));
  std::optional<std::vector<Tensor>> results = try_evaluate(root, inputs);
  if (!results) return false;

  std::vector<ValueId> values(root.outputs.size(), kNoValue);
  for (size_t index = 0; index < values.size(); ++index) {
    if (root.outputs[index] == kNoValue) continue;
    values[index] = graph.add_constant("folded", std::move((*results)[index]));
  }
  return graph.replace(values);
}

std::optional<double> scalar_value(const Rewriter& graph, ValueId id) {
  if (id == kNoValue || static_size(graph.type(id)) != 1) return std::nullopt;
  int visits_left = kMaxVisits;
  const std::optional<Tensor> tensor = compute_small(graph, id, visits_left);
  return tensor ? uniform_element(*tensor) : std::nullopt;
}

std::optional<double> uniform_value(const Rewriter& graph, ValueId id) {
  int visits_left = kMaxVisits;
  return find_uniform(graph, id, visits_left);
}

}  // namespace burnish
