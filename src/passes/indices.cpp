#include "passes/indices.h"

#include <algorithm>
#include <functional>

#include "ops/op.h"

namespace burnish {
namespace {

// Bounds the time and the recursion.
constexpr int kMaxDepth = 6;

std::optional<Dims> find_steps(const Rewriter& graph, ValueId id, int depth);

Dims dense_steps(const Dims& shape) {
  Dims steps(shape.size());
  Dim step = 1;
  for (size_t axis = shape.size(); axis-- > 0; step = step * shape[axis]) {
    if (shape[axis] != 1) steps[axis] = step;
  }
  return steps;
}

std::optional<Dim> lone_element(const Type& type) {
  if (!type.contents || type.contents->size() != 1) return std::nullopt;
  return type.contents->front();
}

std::optional<Dims> steps_of_constant(const Tensor& tensor) {
  int64_t expected = 0;
  for (const int64_t index : tensor.values<int64_t>()) {
    if (index != expected++) return std::nullopt;
  }
  return dense_steps(to_dims(tensor.shape()));
}

// For a view that only adds and drops axes of size 1.
std::optional<Dims> steps_of_view(const Rewriter& graph, ValueId source, const Dims& shape,
                                  int depth) {
  const std::optional<Dims> before = find_steps(graph, source, depth);
  if (!before) return std::nullopt;
  const Dims& from = *graph.type(source).shape;
  Dims steps(shape.size());
  auto to = shape.begin();
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) continue;
    to = std::find_if(to, shape.end(), [](const Dim& size) { return size != 1; });
    if (to == shape.end() || *to != from[axis]) return std::nullopt;
    steps[to++ - shape.begin()] = (*before)[axis];
  }
  return steps;
}

// The steps of `operand` once it is broadcast to `shape`.
std::optional<Dims> steps_of_operand(const Rewriter& graph, ValueId operand, const Dims& shape,
                                     int depth) {
  std::optional<Dims> steps = find_steps(graph, operand, depth);
  if (!steps) return std::nullopt;
  const Dims& own = *graph.type(operand).shape;
  const auto lines_up = [](const Dim& size, const Dim& full) { return size == 1 || size == full; };
  if (!std::equal(own.rbegin(), own.rend(), shape.rbegin(), lines_up)) return std::nullopt;
  steps->insert(steps->begin(), shape.size() - own.size(), 0);
  return steps;
}

std::optional<Dims> steps_of_sum(const Rewriter& graph, const Node& add, const Dims& shape,
                                 int depth) {
  std::optional<Dims> steps = steps_of_operand(graph, add.inputs[0], shape, depth);
  const auto other = steps ? steps_of_operand(graph, add.inputs[1], shape, depth) : std::nullopt;
  if (!other) return std::nullopt;
  std::ranges::transform(*steps, *other, steps->begin(), std::plus());
  return steps;
}

std::optional<Dims> steps_of_product(const Rewriter& graph, const Node& mul, const Dims& shape,
                                     int depth) {
  const int side = lone_element(graph.type(mul.inputs[1])) ? 0 : 1;
  const std::optional<Dim> factor = lone_element(graph.type(mul.inputs[1 - side]));
  if (!factor || !factor->is_nonnegative()) return std::nullopt;
  std::optional<Dims> steps = steps_of_operand(graph, mul.inputs[side], shape, depth);
  if (!steps) return std::nullopt;
  for (Dim& step : *steps) step = step * *factor;
  return steps;
}

std::optional<Dims> find_steps(const Rewriter& graph, ValueId id, int depth) {
  const Type& type = graph.type(id);
  if (type.dtype != DType::kInt64 || !type.shape) return std::nullopt;
  if (const Tensor* constant = graph.constant(id)) return steps_of_constant(*constant);
  const Node* node = graph.producer(id);
  if (!node || ++depth > kMaxDepth) return std::nullopt;

  const Dims& shape = *type.shape;
  if (node->op == "Add") return steps_of_sum(graph, *node, shape, depth);
  if (node->op == "Mul") return steps_of_product(graph, *node, shape, depth);
  if (op_of(*node).kind == OpKind::kView)
    return steps_of_view(graph, node->inputs[0], shape, depth);
  const bool counts = node->op == "Range" && lone_element(graph.type(node->inputs[0])) == Dim(0) &&
                      lone_element(graph.type(node->inputs[2])) == Dim(1);
  return counts ? std::optional(dense_steps(shape)) : std::nullopt;
}

}  // namespace

std::optional<Dims> index_steps(const Rewriter& graph, ValueId id) {
  return find_steps(graph, id, 0);
}

bool counts_up_to(const Rewriter& graph, ValueId id, const Dim& count) {
  const std::optional<Dims>& shape = graph.type(id).shape;
  return shape && product(*shape) == count && index_steps(graph, id) == dense_steps(*shape);
}

}  // namespace burnish
