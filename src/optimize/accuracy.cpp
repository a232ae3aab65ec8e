#include "optimize/accuracy.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "base/error.h"
#include "ir/elements.h"
#include "ops/compute.h"
#include "optimize/rewrites.h"
#include "passes/passes.h"
#include "runtime/session.h"

namespace burnish {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// With fewer elements, one sample's norm can be near zero by chance.
constexpr int64_t kEnoughElements = 64;
// An error this small shows that no choice was tipped, which saves a replay.
constexpr double kRounding = 1e-5;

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
  const Tensor spread = parts.count > 1 ? broadcast_to(parts.labels, want.shape()) : Tensor();
  std::span<const int32_t> labels;
  if (parts.count > 1) labels = spread.values<int32_t>();

  std::vector<Distance> distances(parts.count);
  for (size_t i = 0; i < expected.size(); ++i) {
    distances[labels.empty() ? 0 : labels[i]].add(actual[i], expected[i]);
  }
  return distances;
}

// The largest error of one output so far.
class ErrorTally {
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

Tensor end_to_end(const Tensors& tensors, const std::vector<size_t>& indices) {
  std::vector<double> elements;
  for (const size_t index : indices) {
    std::ranges::copy(to_doubles(tensors[index]), std::back_inserter(elements));
  }
  return Tensor::of({std::ssize(elements)}, elements);
}

std::string unused_name(const Graph& graph, std::string name) {
  const auto is_taken = [&] {
    return std::ranges::any_of(graph.inputs, [&](ValueId id) { return graph[id].name == name; }) ||
           std::ranges::find(graph.outputs, name, &Output::name) != graph.outputs.end();
  };
  while (is_taken()) name += '_';
  return name;
}

}  // namespace

Oracle::Oracle(Graph graph, int threads)
    : graph_(std::move(graph)),
      threads_(threads),
      real_outputs_(graph_.outputs.size()),
      choices_(find_choices(graph_)) {
  for (size_t i = 0; i < real_outputs_; ++i) subjects_.push_back({{i}, {i}});
  for (const Choice& choice : choices_) {
    Subject& scores = subjects_.emplace_back(Subject{{}, choice.reaches, describe(graph_, choice)});
    for (const size_t node : choice.nodes) {
      scores.outputs.push_back(graph_.outputs.size());
      graph_.outputs.push_back({unused_name(graph_, cat("probe {}", graph_.outputs.size())),
                                graph_.nodes[node].inputs[choice.input]});
    }
  }
}

void Oracle::expect(const Tensors& sample, Tensors outputs) {
  expected_.push_back({sample, std::move(outputs), find_parts(graph_, sample)});
}

std::vector<OutputError> Oracle::compare(std::span<const Tensors> results,
                                         std::span<const Tensors> answers) const {
  std::vector<OutputError> errors(real_outputs_);
  for (const auto& [outputs, blamed, name] : subjects_) {
    ErrorTally verdict;
    for (size_t i = 0; i < results.size(); ++i) {
      if (const size_t only = outputs[0]; outputs.size() == 1) {
        verdict.compare(results[i][only], answers[i][only], expected_[i].parts[only]);
      } else {
        verdict.compare(end_to_end(results[i], outputs), end_to_end(answers[i], outputs), {});
      }
    }
    OutputError error = verdict.conclude();
    if (!name.empty()) error.where = name;
    for (const size_t output : blamed) {
      if (error.error > errors[output].error) errors[output] = error;
    }
  }
  for (size_t i = 0; i < real_outputs_; ++i) errors[i].name = graph_.outputs[i].name;
  return errors;
}

// Only what follows a choice is computed again, which after a final ArgMax is next to nothing.
void Oracle::prepare_replay() const {
  Graph graph = graph_;
  std::set<size_t> outputs;
  size_t probe = real_outputs_;
  for (const Choice& choice : choices_) {
    for (const size_t node : choice.nodes) {
      const Output& scores = graph_.outputs[probe++];
      graph.nodes[node].inputs[choice.input] =
          graph.add_input(scores.name, graph_[scores.value].type);
    }
    std::ranges::copy(outputs_reached_from(graph_, choice.nodes),
                      std::inserter(outputs, outputs.end()));
  }
  replayed_outputs_.assign(outputs.begin(), outputs.end());
  graph.outputs.clear();
  for (const size_t output : outputs) graph.outputs.push_back(graph_.outputs[output]);
  strip_unused_nodes(graph);
  Schedule plain;
  disable_lowering_rewrites(plain);
  replay_ = std::make_shared<const Program>(std::move(graph), std::move(plain), threads_);
}

std::vector<Tensors> Oracle::replay(std::span<const Tensors> results) const {
  if (!replay_) prepare_replay();
  Session session(replay_);
  std::vector<Tensors> answers;
  for (size_t i = 0; i < results.size(); ++i) {
    Tensors inputs = expected_[i].sample;
    std::ranges::copy(std::span(results[i]).subspan(real_outputs_), std::back_inserter(inputs));
    Tensors& answer = answers.emplace_back(expected_[i].outputs);
    try {
      const std::span<const Tensor> outputs = session.run(inputs);
      for (size_t k = 0; k < outputs.size(); ++k) answer[replayed_outputs_[k]] = outputs[k];
    } catch (const InternalError&) {
      throw;
    } catch (const Error&) {
      // Scores that do not even fit the graph explain nothing, so the plain answers stand.
    }
  }
  return answers;
}

std::vector<OutputError> Oracle::judge(std::span<const Tensors> results) const {
  BURNISH_CHECK(results.size() == expected_.size());
  for (const Tensors& result : results) BURNISH_CHECK(result.size() == graph_.outputs.size());
  std::vector<Tensors> answers;
  answers.reserve(expected_.size());
  for (const Expected& expected : expected_) answers.push_back(expected.outputs);
  std::vector<OutputError> errors = compare(results, answers);
  if (choices_.empty() || worst_of(errors).error <= kRounding) return errors;

  // Either agreement will do. The replay can tip a tie of its own, as probes round to 16 bits.
  const std::vector<OutputError> replayed = compare(results, replay(results));
  for (size_t i = 0; i < errors.size(); ++i) {
    if (replayed[i].error < errors[i].error) errors[i] = replayed[i];
  }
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
