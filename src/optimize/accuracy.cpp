#include "optimize/accuracy.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/error.h"
#include "ir/elements.h"
#include "ops/evaluate.h"

namespace burnish {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// With fewer elements, one sample's norm can be near zero by chance.
constexpr int64_t kEnoughElements = 64;

// A relative L2 distance that is gathered piece by piece.
struct Distance {
  // Wider than double, whose own squares could overflow.
  long double squared_difference = 0;
  long double squared_norm = 0;
  int64_t elements = 0;

  void add(double got, double want) {
    ++elements;
    if (std::isfinite(got) && std::isfinite(want)) {
      const long double difference = static_cast<long double>(got) - want;
      squared_difference += difference * difference;
      squared_norm += static_cast<long double>(want) * want;
    } else if (got != want && !(std::isnan(got) && std::isnan(want))) {
      squared_difference = kInfinity;
    }
  }

  void add(const Distance& other) {
    squared_difference += other.squared_difference;
    squared_norm += other.squared_norm;
    elements += other.elements;
  }

  double relative() const {
    if (squared_difference == 0) return 0;
    if (squared_norm == 0) return kInfinity;
    return static_cast<double>(std::sqrt(squared_difference / squared_norm));
  }
};

std::vector<Distance> distance_by_part(const Tensor& got, const Tensor& want, const Parts& parts) {
  const std::vector<double> actual = to_doubles(got);
  const std::vector<double> expected = to_doubles(want);
  std::span<const int32_t> labels;
  if (parts.count > 1) labels = parts.labels.values<int32_t>();
  BURNISH_CHECK(labels.empty() || labels.size() == expected.size());

  std::vector<Distance> distances(parts.count);
  for (size_t i = 0; i < expected.size(); ++i) {
    distances[labels.empty() ? 0 : labels[i]].add(actual[i], expected[i]);
  }
  return distances;
}

// The largest error of one output so far.
class Verdict {
 public:
  void compare(const Tensor& got, const Tensor& want, const Parts& parts) {
    if (got.dtype() != want.dtype() || got.shape() != want.shape()) {
      note(kInfinity,
           cat("{}{} instead of {}{}", got.dtype(), got.shape(), want.dtype(), want.shape()));
    } else if (!is_float(want.dtype())) {
      if (!identical(got, want)) note(kInfinity, "integers that must be equal");
    } else {
      const std::vector<Distance> distances = distance_by_part(got, want, parts);
      pooled_.resize(std::max(pooled_.size(), distances.size()));
      for (size_t part = 0; part < distances.size(); ++part) {
        pooled_[part].add(distances[part]);
        if (distances[part].elements >= kEnoughElements) note_part(part, distances[part]);
      }
    }
  }

  OutputError conclude() {
    for (size_t part = 0; part < pooled_.size(); ++part) note_part(part, pooled_[part]);
    return worst_;
  }

 private:
  void note(double error, std::string where) {
    if (error > worst_.error) worst_ = {.error = error, .where = std::move(where)};
  }

  void note_part(size_t part, const Distance& distance) {
    note(distance.relative(),
         pooled_.size() > 1 ? cat("part {} of {}", part + 1, pooled_.size()) : "");
  }

  std::vector<Distance> pooled_;
  OutputError worst_;
};

// The picks are the last output. A TopK's values alone move no more than its scores do.
bool is_choice(const Graph& graph, const Node& node) {
  const bool picks = node.op == "ArgMax" || node.op == "ArgMin" ||
                     (node.op == "TopK" && node.outputs.size() > 1 && node.outputs[1] != kNoValue);
  return picks && is_float(graph[node.inputs[0]].type.dtype);
}

std::vector<bool> outputs_reached_from(const Graph& graph, ValueId start) {
  std::vector<bool> reached(graph.values.size());
  reached[start] = true;
  for (const Node& node : graph.nodes) {
    const auto is_reached = [&](ValueId id) { return id != kNoValue && reached[id]; };
    if (std::ranges::none_of(node.inputs, is_reached)) continue;
    for (const ValueId output : node.outputs) {
      if (output != kNoValue) reached[output] = true;
    }
  }
  std::vector<bool> outputs;
  outputs.reserve(graph.outputs.size());
  for (const Output& output : graph.outputs) outputs.push_back(reached[output.value]);
  return outputs;
}

}  // namespace

Oracle::Oracle(Graph graph) : graph_(std::move(graph)), real_outputs_(graph_.outputs.size()) {
  for (const Node& node : graph_.nodes) {
    if (!is_choice(graph_, node)) continue;
    // A probe on an unused choice would keep its dead branch alive.
    const std::vector<bool> reached = outputs_reached_from(graph_, node.outputs.back());
    if (std::count(reached.begin(), reached.end(), true) == 0) continue;
    Choice& choice = choices_.emplace_back(Choice{node});
    for (const ValueId input : node.inputs) choice.operands.push_back(add_probe(input));
    choice.picks = add_probe(node.outputs.back());
  }
  for (Choice& choice : choices_) {
    choice.reaches = outputs_reached_from(graph_, choice.node.outputs.back());
  }
}

size_t Oracle::add_probe(ValueId value) {
  std::vector<Output>& outputs = graph_.outputs;
  std::string name = cat("probe {}", outputs.size());
  while (std::ranges::find(outputs, name, &Output::name) != outputs.end()) name += '_';
  outputs.push_back({std::move(name), value});
  return outputs.size() - 1;
}

void Oracle::expect(const Tensors& sample, Tensors outputs) {
  expected_.push_back({std::move(outputs), find_parts(graph_, sample)});
}

bool Oracle::follows_changed_choice(size_t output, size_t sample, const Tensors& result) const {
  return std::ranges::any_of(choices_, [&](const Choice& choice) {
    return choice.reaches[output] &&
           !identical(result[choice.picks], expected_[sample].outputs[choice.picks]);
  });
}

OutputError Oracle::judge_output(size_t output, std::span<const Tensors> results) const {
  Verdict verdict;
  for (size_t sample = 0; sample < results.size(); ++sample) {
    if (follows_changed_choice(output, sample, results[sample])) continue;
    const Expected& expected = expected_[sample];
    verdict.compare(results[sample][output], expected.outputs[output], expected.parts[output]);
  }
  return verdict.conclude();
}

OutputError Oracle::judge_choice(const Choice& choice, std::span<const Tensors> results) const {
  const std::string name = describe(graph_, choice.node);
  for (const Tensors& result : results) {
    std::vector<const Tensor*> operands;
    operands.reserve(choice.operands.size());
    for (const size_t probe : choice.operands) operands.push_back(&result[probe]);
    if (!identical(result[choice.picks], evaluate_node(choice.node, operands).back())) {
      return {.error = kInfinity, .where = "the result of " + name};
    }
  }
  return {.error = judge_output(choice.operands[0], results).error,
          .where = "the input of " + name};
}

std::vector<OutputError> Oracle::judge(std::span<const Tensors> results) const {
  BURNISH_CHECK(results.size() == expected_.size());
  for (const Tensors& result : results) BURNISH_CHECK(result.size() == graph_.outputs.size());

  std::vector<OutputError> errors(real_outputs_);
  for (size_t i = 0; i < real_outputs_; ++i) errors[i] = judge_output(i, results);
  for (const Choice& choice : choices_) {
    const OutputError error = judge_choice(choice, results);
    for (size_t i = 0; i < real_outputs_; ++i) {
      if (choice.reaches[i] && error.error > errors[i].error) errors[i] = error;
    }
  }
  for (size_t i = 0; i < real_outputs_; ++i) errors[i].name = graph_.outputs[i].name;
  return errors;
}

std::vector<std::string> Oracle::outputs_with_nan() const {
  std::vector<std::string> names;
  for (size_t i = 0; i < real_outputs_; ++i) {
    const auto has_one = [&](const Expected& expected) { return has_nan(expected.outputs[i]); };
    if (std::ranges::any_of(expected_, has_one)) names.push_back(graph_.outputs[i].name);
  }
  return names;
}

OutputError worst_of(std::span<const OutputError> errors) {
  if (errors.empty()) return {};
  return *std::ranges::max_element(errors, {}, &OutputError::error);
}

}  // namespace burnish
