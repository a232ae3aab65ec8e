// Tuning: choosing a schedule by timing the alternatives inside the running model.
//
//   result = tune_subgraphs(program, job);      fusions, layouts and algorithms
//   ... build result.schedule, check it against `program` on the whole model ...
//   conclude(job, result, held);
//   result = tune_operators(program, job);      packings, tiles, blocks and thread splits
//   ... and the same again.
//
// Each stage works alone, starts from the program's schedule and keeps what the other one chose.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lower/schedule.h"
#include "runtime/program.h"
#include "tune/bank.h"
#include "tune/noise.h"
#include "tune/search.h"

namespace burnish {

struct TuningJob {
  // Each is a full set of inputs, and its shapes are tuned for. The largest decides whatever must
  // hold for all shapes.
  std::span<const std::vector<Tensor>> samples;
  // For this stage. With none, the stage only applies what the bank has for the samples' shapes.
  double seconds = 0;
  // The budget that the user gave the whole job. A search that a job of as much effort has seen
  // through is taken from the bank; otherwise it goes on from where that job left it.
  double effort = 0;
  // How far a fusion or a layout may move an output of the model, in relative L2 distance.
  double max_error = 1e-4;

  // Both are optional. `bank` is written only by conclude(). `checkpoints`, a bank of the job's own
  // in its workspace, is written after every heat: pass it again to resume, and delete its folder
  // to start afresh.
  Bank* bank = nullptr;
  Bank* checkpoints = nullptr;

  // Optional. Gets the fraction done several times a second, and may throw to stop the stage.
  std::function<void(double)> progress;

  // These let tests rig a race: what may enter it, and the time that each step is said to take.
  std::span<const Tactic* const> tactics = all_tactics();
  std::function<double(const Site&, const Candidate&)> rigged_seconds;
};

enum class Provenance : uint8_t {
  kAdded,    // The bank knew nothing of it.
  kUpdated,  // The bank's search was taken further.
  kHit,      // Straight from the bank, times included.
};

// An operator or a group of them whose default was beaten, at one set of shapes.
struct TunedOperator {
  std::string name;  // Of the first of the user's nodes behind it.
  std::string op;
  std::string shapes;
  std::string choice;  // For people.
  int count = 1;       // How many places in the model do this same work.
  // Of one of those places.
  double seconds_before = 0;
  double seconds_after = 0;
  Provenance provenance = Provenance::kAdded;
};

// What the bank is to learn from one search.
struct Lesson {
  BankEntry if_held;
  BankEntry if_rejected;
};

struct TuningResult {
  Schedule schedule;
  // Empty if the schedule runs the model as the program does.
  std::vector<TunedOperator> improved;
  int workloads = 0;   // Distinct ones that were raced, in this job or the one that it resumes.
  int hits = 0;        // Distinct ones that the bank answered.
  int candidates = 0;  // That were timed.
  int rejected = 0;    // Candidates whose output differed from the default's.
  Noise noise;
  std::vector<Lesson> lessons;
};

TuningResult tune_subgraphs(const std::shared_ptr<const Program>& program, const TuningJob& job);
TuningResult tune_operators(const std::shared_ptr<const Program>& program, const TuningJob& job);

struct BankSummary {
  int added = 0;
  int hits = 0;
  int updated = 0;
  // False if the bank could not be written. The checkpoints then hold the only copy.
  bool saved = true;

  int total() const { return added + hits + updated; }
};

// Call once the result has been tried on the whole model, even if it improved nothing. If it has
// not `held`, the bank learns only that this much effort found nothing.
BankSummary conclude(const TuningJob& job, const TuningResult& result, bool held);

struct Recalled {
  Schedule schedule;
  int subgraph_hits = 0;
  int operator_hits = 0;
};

// Adds to `schedule` all that the bank knows about `graph` on the bank's machine, for any shapes
// that the graph allows. Runs nothing and packs nothing, so that may be another kind than this.
Recalled recall_schedule(const Graph& graph, Schedule schedule, int threads, Bank& bank,
                         Isa isa = active_isa());

}  // namespace burnish
