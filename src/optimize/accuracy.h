// Judging a rewritten model's answers against the unoptimized graph's.
//
// The error of a float output is the relative L2 distance: the largest over the samples, and over
// its parts if it is a concatenation. What has few elements is judged over all samples together.
// NaNs and infinities must match, and integer outputs must be equal, or the error is infinite.
//
// Rounding can tip a near tie in an ArgMax or a TopK, after which outputs rightly differ. So the
// scores that feed each such choice are judged too, and where they explain a changed choice, they
// alone are.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "burnish/report.h"
#include "ir/graph.h"
#include "optimize/parts.h"
#include "optimize/samples.h"

namespace burnish {

class Oracle {
 public:
  explicit Oracle(Graph graph);

  // The graph with more outputs, the probes, which expose the scores and the result of each choice.
  // Passes keep outputs, so the probes survive every rewrite. Most graphs need none.
  const Graph& probed_graph() const { return graph_; }
  size_t real_outputs() const { return real_outputs_; }

  // Records what probed_graph() gives for one more sample.
  void expect(const Tensors& sample, Tensors outputs);

  // The error of each real output, given a rewrite's outputs and probes for every sample.
  std::vector<OutputError> judge(std::span<const Tensors> results) const;

  // The names of the outputs in which NaNs leave the check less to judge.
  std::vector<std::string> outputs_with_nan() const;

 private:
  struct Choice {
    Node node;
    // Indices among the outputs. The first operand holds the scores.
    std::vector<size_t> operands;
    size_t picks = 0;
    // For each output, whether it follows from this choice.
    std::vector<bool> reaches;
  };

  struct Expected {
    Tensors outputs;
    std::vector<Parts> parts;
  };

  size_t add_probe(ValueId value);
  bool follows_changed_choice(size_t output, size_t sample, const Tensors& result) const;
  OutputError judge_output(size_t output, std::span<const Tensors> results) const;
  OutputError judge_choice(const Choice& choice, std::span<const Tensors> results) const;

  Graph graph_;
  size_t real_outputs_;
  std::vector<Choice> choices_;
  std::vector<Expected> expected_;
};

// The output with the largest error. A blank one if there are none.
OutputError worst_of(std::span<const OutputError> errors);

}  // namespace burnish
