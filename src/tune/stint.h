// What the parts of one tuning stage share: its clock, its dealings with the bank, and its result.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/timer.h"
#include "runtime/session.h"
#include "tune/tuner.h"

namespace burnish {

// What is known of a question before any timing.
struct Precedent {
  std::optional<BankEntry> banked;
  // From a job that was cut short. Absent if `banked` is settled.
  std::optional<BankEntry> checkpoint;
  // Whether the later of the two needs no more searching in this job.
  bool settled = false;

  const std::optional<BankEntry>& latest() const { return checkpoint ? checkpoint : banked; }
};

class Stint {
 public:
  Stint(const Program& program, const TuningJob& job);

  const TuningJob& job() const { return job_; }
  TuningResult& result() { return result_; }
  NoiseMeter& meter() { return meter_; }
  TuningResult finish() &&;

  // The largest first.
  const std::vector<std::span<const Tensor>>& samples() const { return samples_; }

  // On the stage's own clock, which reaches job().seconds when the budget is spent.
  double now() const { return timer_.seconds(); }
  // Reports progress, unless that was done a moment ago.
  void tick();

  // Runs the model with `play` in place of each step, and reports progress on the way.
  std::span<const Tensor> run(Session& session, std::span<const Tensor> inputs,
                              const Session::Interceptor& play);
  // Runs the model, and adds the time of each node's steps to `seconds`.
  std::span<const Tensor> time_nodes(Session& session, std::span<const Tensor> inputs,
                                     std::vector<double>& seconds);
  // Runs a step of `candidate` at `site`, and returns the seconds that it took.
  double time(const Step& step, const Buffers& buffers, const Site& site,
              const Candidate& candidate) const;

  Precedent look_up(const Question& question) const;
  // Saves searches in the workspace.
  void checkpoint(std::span<const BankEntry> entries) const;
  // Marks a search as seen through by this job.
  void complete(BankEntry& entry) const;

  // Enters the answer that this job gives to a question, `entry`, which is new unless it is the
  // banked one. `fallback` is what holds without it.
  Provenance answer(const Precedent& precedent, const BankEntry& entry, BankEntry fallback);

 private:
  double effort() const;
  void report();

  const TuningJob& job_;
  std::vector<std::span<const Tensor>> samples_;
  Timer timer_;
  double reported_at_ = 0;
  NoiseMeter meter_;
  TuningResult result_;
};

// What the node's own kernel runs for this workload. Its tactic is null if the node has no kernel.
Candidate bound_candidate(const Program& program, int node, const Workload& workload);

// The first of the user's nodes behind `node`, named after its output if it has no name.
Origin first_origin(const Graph& graph, const Node& node);

// For the list of improvements. `origin` is of the first node behind the entry's work.
TunedOperator describe_gain(const Origin& origin, const BankEntry& entry, int count,
                            Provenance provenance);

}  // namespace burnish
