// Judging a rewritten model's answers against the unoptimized graph's.
//
// The error of a float output is the relative L2 distance: the largest over the samples, and over
// its parts if it is a concatenation. What has few elements is judged over all samples together.
// NaNs and infinities must match, and integer outputs must be equal, or the error is infinite.
//
// Rounding can tip a near tie in a discrete choice (see choices.h), after which outputs rightly
// differ. So the scores that feed each choice are judged too, and what follows it is held against a
// replay: the unoptimized graph, whose choices read the rewrite's scores. A detector's second stage
// is thus judged on the boxes that the rewrite proposed.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "burnish/report.h"
#include "ir/graph.h"
#include "optimize/choices.h"
#include "optimize/parts.h"
#include "optimize/samples.h"

namespace burnish {

class Program;

// For one thread at a time.
class Oracle {
 public:
  // `threads` run the replays.
  explicit Oracle(Graph graph, int threads = 1);

  // The graph with more outputs, the probes, which expose the scores of each choice.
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
  // Outputs that are judged as one, and the real outputs that get their error.
  struct Subject {
    std::vector<size_t> outputs;
    std::vector<size_t> blamed;
    // Empty for a real output.
    std::string name;
  };
  struct Expected {
    Tensors sample;
    Tensors outputs;
    std::vector<Parts> parts;
  };

  std::vector<OutputError> compare(std::span<const Tensors> results,
                                   std::span<const Tensors> answers) const;
  void prepare_replay() const;
  std::vector<Tensors> replay(std::span<const Tensors> results) const;

  Graph graph_;
  int threads_;
  size_t real_outputs_;
  std::vector<Choice> choices_;
  std::vector<Subject> subjects_;
  std::vector<Expected> expected_;
  // Made when first needed. It takes a sample and then the probes, and gives these outputs.
  mutable std::shared_ptr<const Program> replay_;
  mutable std::vector<size_t> replayed_outputs_;
};

// The output with the largest error. A blank one if there are none.
OutputError worst_of(std::span<const OutputError> errors);

}  // namespace burnish
