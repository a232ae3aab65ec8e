// A small model, and tuning jobs for it whose timings are made up, so that no test depends on how
// fast anything really is.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/format.h"
#include "ir/text.h"
#include "ops/infer.h"
#include "support/graphs.h"
#include "support/tensors.h"
#include "tune/tuner.h"

namespace burnish::testing {

// Two like convolutions, each with an activation to decide on, and then a dense layer. `prefix`
// changes the names, and with them the weights.
inline Graph rigged_model(const std::string& batch = "2", const std::string& prefix = "w") {
  return typed_graph(cat(R"(
    input x: float32[{0},24,12,12]
    const {1}1: float32[24,24,3,3]
    const {1}2: float32[24,24,3,3]
    const {1}3: float32[24,80]
    a = Conv(x, {1}1) {{pads=[1,1,1,1]}}
    b = Sigmoid(a)
    c = Conv(b, {1}2) {{pads=[1,1,1,1]}}
    d = Sigmoid(c)
    e = Transpose(d) {{perm=[0,2,3,1]}}
    y = MatMul(e, {1}3)
    output y)",
                         batch, prefix));
}

inline bool has(const Params& params, std::string_view name, int value) {
  return params.contains(name) && params.find(name)->second == value;
}

// Made up so that the best schedule differs from the default at every level: separate activations,
// Winograd's smaller tile, and a dense layer split by columns in blocks of 12 rows.
inline double rigged_seconds(const Site& site, const Candidate& candidate) {
  if (site.node.op == "cpu.Conv") {
    return (has(candidate.packing, "outputs", 2) ? 2e-3 : 3e-3) +
           (site.attributes().has("activation") ? 1e-3 : 0);
  }
  if (site.node.op != "cpu.Dense") return 1e-6;
  return 4e-3 - 1e-3 * (has(candidate.params, "split", 1) + has(candidate.params, "row_block", 12));
}

struct Rig {
  explicit Rig(const Graph& graph = rigged_model(), const std::vector<int64_t>& batches = {2})
      : program(std::make_shared<const Program>(graph, Schedule(), 1)) {
    Random random(1);
    for (const int64_t batch : batches) samples.push_back({random.floats({batch, 24, 12, 12})});
    job = {.samples = samples, .seconds = 1e6, .rigged_seconds = rigged_seconds};
  }

  // Runs a stage as the pipeline does, and goes on with its result if that has `held`.
  TuningResult tune(decltype(tune_subgraphs)* stage, bool held = true) {
    TuningResult result = stage(program, job);
    summary = conclude(job, result, held);
    if (held) program = std::make_shared<const Program>(program->graph(), result.schedule, 1);
    return result;
  }
  // Returns how many candidates the two stages timed.
  int tune_all() {
    const int first = tune(tune_subgraphs).candidates;
    return first + tune(tune_operators).candidates;
  }

  std::shared_ptr<const Program> program;
  std::vector<std::vector<Tensor>> samples;
  TuningJob job;
  BankSummary summary;
};

}  // namespace burnish::testing
