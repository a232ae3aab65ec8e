// Replaces an If whose condition follows from constants and shapes by the branch that it takes.
//
//   x: float32[batch,1]
//   c = Equal(Gather(Shape(x), 1), 1)
//   y = If(c, x)                         =>   y = Squeeze(x, [1])
//   body { Squeeze(x, [1]) } body { x }
#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>
#include <vector>

#include "ops/bodies.h"
#include "ops/infer.h"
#include "passes/passes.h"

namespace burnish {
namespace {

class Inliner {
 public:
  explicit Inliner(Graph& graph) : graph_(graph) {}

  int run() {
    std::vector<ValueId> values(graph_.values.size());
    std::iota(values.begin(), values.end(), 0);
    for (Node& node : std::exchange(graph_.nodes, {})) append(std::move(node), values);
    for (Output& output : graph_.outputs) output.value = values[output.value];
    return rewrites_;
  }

 private:
  // `values` says what stands for each value of the graph that `node` comes from.
  void append(Node node, std::vector<ValueId>& values) {
    for (ValueId& id : node.inputs) id = id == kNoValue ? id : values[id];
    const std::optional<size_t> taken =
        node.op == "If" ? known_branch(graph_[node.inputs[0]].type) : std::nullopt;
    if (!taken) {
      for (ValueId& id : node.outputs) id = id == kNoValue ? id : values[id];
      graph_.nodes.push_back(std::move(node));
      return;
    }
    const std::vector<ValueId> results = append(std::move(node.bodies[*taken]), node.inputs);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != kNoValue) values[node.outputs[i]] = results[i];
    }
    ++rewrites_;
  }

  std::vector<ValueId> append(Graph body, const std::vector<ValueId>& arguments) {
    std::vector<ValueId> values(body.values.size());
    std::iota(values.begin(), values.end(), static_cast<ValueId>(graph_.values.size()));
    std::ranges::move(body.values, std::back_inserter(graph_.values));
    for (size_t i = 0; i < arguments.size(); ++i) values[body.inputs[i]] = arguments[i];
    for (Node& node : body.nodes) append(std::move(node), values);
    std::vector<ValueId> results;
    results.reserve(body.outputs.size());
    for (const Output& output : body.outputs) results.push_back(values[output.value]);
    return results;
  }

  Graph& graph_;
  int rewrites_ = 0;
};

}  // namespace

int inline_branches(Graph& graph) {
  const int rewrites = Inliner(graph).run();
  if (rewrites == 0) return 0;
  strip_unused_nodes(graph);
  infer_types(graph);
  return rewrites;
}

}  // namespace burnish
