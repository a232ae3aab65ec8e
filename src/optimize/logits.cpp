#include "optimize/logits.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/elements.h"
#include "ops/op.h"
#include "optimize/choices.h"

namespace burnish {
namespace {

// With fewer, the spread of one sample's scores can be near zero by chance.
constexpr int64_t kFewestClasses = 64;

// Looks back through a bias, and through nodes that only change the shape or the type.
bool is_dense_result(const Graph& graph, const std::vector<int>& producers, ValueId id) {
  while (producers[id] >= 0) {
    const Node& node = graph.nodes[producers[id]];
    if (node.op == "MatMul" || node.op == "Gemm") return true;
    if (node.op == "Add" && graph.constant(node.inputs[0])) {
      id = node.inputs[1];
    } else if (node.op == "Add" ? graph.constant(node.inputs[1]) != nullptr
                                : node.op == "Cast" || op_of(node).kind == OpKind::kView) {
      id = node.inputs[0];
    } else {
      break;
    }
  }
  return false;
}

Tensor centred(const Tensor& scores) {
  std::vector<double> values = to_doubles(scores);
  const int64_t classes = scores.shape().back();
  for (auto row = values.begin(); row != values.end(); row += classes) {
    const double mean = std::reduce(row, row + classes) / static_cast<double>(classes);
    std::transform(row, row + classes, row, [&](double value) { return value - mean; });
  }
  return Tensor::of(scores.shape(), values);
}

}  // namespace

std::vector<size_t> find_logits(const Graph& graph) {
  std::vector<bool> follows_choice(graph.outputs.size());
  for (const Choice& choice : find_choices(graph)) {
    for (const size_t output : choice.reaches) follows_choice[output] = true;
  }
  const std::vector<int> producers = find_producers(graph);
  std::vector<size_t> outputs;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const ValueId id = graph.outputs[i].value;
    const Type& type = graph[id].type;
    if (follows_choice[i] || !is_float(type.dtype) || type.rank() < 1 || type.rank() > 3) continue;
    const Dim classes = type.shape.value().back();
    if (classes.is_constant() && classes.value() >= kFewestClasses &&
        is_dense_result(graph, producers, id)) {
      outputs.push_back(i);
    }
  }
  return outputs;
}

double centred_error(std::span<const size_t> outputs, std::span<const Tensors> results,
                     std::span<const Tensors> answers) {
  double worst = 0;
  for (size_t sample = 0; sample < results.size(); ++sample) {
    for (const size_t output : outputs) {
      const double error =
          relative_error(centred(results[sample][output]), centred(answers[sample][output]));
      if (std::isfinite(error)) worst = std::max(worst, error);
    }
  }
  return worst;
}

}  // namespace burnish
