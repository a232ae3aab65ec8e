#include "profile/alone.h"

#include <algorithm>
#include <limits>
#include <memory>

#include "base/error.h"
#include "base/format.h"
#include "base/timer.h"
#include "lower/binding.h"
#include "ops/infer.h"
#include "ops/op.h"
#include "passes/constants.h"
#include "runtime/session.h"

namespace burnish {
namespace {

constexpr int kMostRuns = 20;
constexpr double kEnoughSeconds = 0.01;

double time_alone(const Graph& graph, const Node& node, int threads) {
  Graph alone = isolate(graph, node);
  std::vector<Tensor> inputs;
  for (const ValueId id : alone.inputs) {
    const std::optional<Shape> shape = alone[id].type.static_shape();
    if (!shape || alone[id].type.is_sequence()) return 0;
    Tensor& zeros = inputs.emplace_back(alone[id].type.dtype, *shape);
    // Untouched pages are all one page, which would stay in cache.
    std::fill_n(static_cast<std::byte*>(zeros.data()), zeros.byte_size(), std::byte());
  }
  Session session(std::make_shared<const Program>(std::move(alone), Schedule(), threads));
  session.run(inputs);

  double least = std::numeric_limits<double>::infinity();
  const Timer timer;
  for (int run = 0; run < kMostRuns && (run == 0 || timer.seconds() < kEnoughSeconds); ++run) {
    double seconds = 0;
    for (const StepRecord& step : session.trace(inputs)) {
      // Alone, a convolution's operands need conversions that its neighbours would spare it.
      const std::string& op = session.program().site(step.node).node.op;
      if (op != "Transpose" || node.op == op) seconds += step.seconds;
    }
    least = std::min(least, seconds);
  }
  return least * 1e3;
}

}  // namespace

Graph isolate(const Graph& graph, const Node& node) {
  Graph alone;
  Node copy = node;
  for (ValueId& id : copy.inputs) {
    if (id == kNoValue) continue;
    const Value& value = graph[id];
    const auto known = value.constant ? value.constant : tensor_from_contents(value.type);
    const std::string name = cat("input_{}", alone.values.size());
    id = known ? alone.add_constant(name, *known) : alone.add_input(name, value.type);
  }
  for (ValueId& id : copy.outputs) {
    if (id == kNoValue) continue;
    id = alone.add_value(cat("output_{}", alone.outputs.size()));
    alone.outputs.push_back({alone[id].name, id});
  }
  alone.nodes.push_back(std::move(copy));
  infer_types(alone);
  return alone;
}

double NodeTimer::ms(const Graph& graph, const Node& node) {
  // On zeros, a Loop might never end.
  const OpKind kind = op_of(node).kind;
  if (!node.bodies.empty() || kind == OpKind::kView || kind == OpKind::kShapeQuery) return 0;
  std::string key = kernel_key({graph, node, active_isa()});
  for (const ValueId id : node.outputs) key += id == kNoValue ? "_" : to_string(graph[id].type);
  const auto [entry, is_new] = known_.try_emplace(key);
  try {
    if (is_new) entry->second = time_alone(graph, node, threads_);
  } catch (const Error&) {
    // Zeros are not valid for it.
  }
  return entry->second;
}

}  // namespace burnish
