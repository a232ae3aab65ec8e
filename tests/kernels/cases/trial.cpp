#include "cases/trial.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/elements.h"
#include "ir/text.h"
#include "ops/evaluate.h"
#include "ops/infer.h"

namespace burnish::testing {
namespace {

// What a tactic that calls itself approximate may add to a case's tolerance.
constexpr double kApproximateSlack = 5e-5;

Tensor generate(Random& random, const Type& type, const Data& data) {
  const Shape shape = type.static_shape().value();
  if (type.dtype == DType::kBool) return random.integers(type.dtype, shape, 0, 1);
  Tensor tensor = data.whole || !is_float(type.dtype)
                      ? random.integers(type.dtype, shape, static_cast<int64_t>(data.low),
                                        static_cast<int64_t>(data.high))
                      : converted(random.floats(shape, data.low, data.high), type.dtype);
  if (type.dtype == DType::kFloat32) {
    for (const float special : data.specials) {
      tensor.values<float>()[random.between(0, tensor.size() - 1)] = special;
    }
  }
  return tensor;
}

double root_mean_square(std::span<const float> values) {
  double sum = 0;
  for (const double value : values) sum += std::isfinite(value) ? value * value : 0;
  return std::sqrt(sum / static_cast<double>(values.size()));
}

}  // namespace

double worst_error(const Tensor& got, const Tensor& want) {
  constexpr double kMismatch = std::numeric_limits<double>::infinity();
  if (identical(got, want)) return 0;
  if (want.dtype() != DType::kFloat32 || got.shape() != want.shape()) return kMismatch;
  const std::span<const float> gots = got.values<float>();
  const std::span<const float> wants = want.values<float>();
  const double scale = root_mean_square(wants);
  double worst = 0;
  for (size_t i = 0; i < wants.size(); ++i) {
    const double a = gots[i];
    const double b = wants[i];
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (!std::isfinite(a) || !std::isfinite(b)) return kMismatch;
    worst = std::max(worst, std::abs(a - b) / std::max(std::abs(b), scale));
  }
  return worst;
}

Trial::Trial(const Case& source)
    : graph_(parse_graph(source.text)),
      values_(graph_.values.size()),
      tolerance_(source.tolerance) {
  Random random(source.text.size());
  for (size_t id = 0; id < values_.size(); ++id) {
    std::optional<Tensor>& constant = graph_.values[id].constant;
    if (!constant) continue;
    if (is_float(constant->dtype()) && constant->size() > 1 && !source.data.keeps_constants) {
      constant = generate(random, graph_.values[id].type, source.data);
    }
    values_[id] = *constant;
  }
  for (const ValueId id : graph_.inputs)
    values_[id] = generate(random, graph_[id].type, source.data);

  infer_types(graph_);
  for (const Node& node : std::span(graph_.nodes).first(graph_.nodes.size() - 1)) {
    const std::vector<Tensor> outputs = evaluate_node(node, inputs_of(node));
    for (size_t i = 0; i < outputs.size(); ++i) values_[node.outputs[i]] = outputs[i];
  }
}

Workload Trial::workload(int threads) const {
  const auto operand = [&](ValueId id) {
    if (id == kNoValue) return Operand();
    const Type& type = graph_[id].type;
    return Operand{type.dtype, type.static_shape().value(), graph_.constant(id)};
  };
  Workload workload = {.threads = threads};
  for (const ValueId id : graph_.nodes.back().inputs) workload.inputs.push_back(operand(id));
  for (const ValueId id : graph_.nodes.back().outputs) workload.outputs.push_back(operand(id));
  return workload;
}

std::vector<const Tensor*> Trial::inputs() const { return inputs_of(graph_.nodes.back()); }

const std::vector<Tensor>& Trial::expected() {
  if (!expected_) expected_ = evaluate_node(graph_.nodes.back(), inputs());
  return *expected_;
}

double Trial::tolerance(const Tactic& tactic) const {
  return tolerance_ + (tactic.approximate ? kApproximateSlack : 0);
}

std::vector<const Tensor*> Trial::inputs_of(const Node& node) const {
  std::vector<const Tensor*> inputs;
  for (const ValueId id : node.inputs) inputs.push_back(id == kNoValue ? nullptr : &values_[id]);
  return inputs;
}

}  // namespace burnish::testing
