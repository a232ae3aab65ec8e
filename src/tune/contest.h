// The tuning of one workload, which several nodes of a model may share.
#pragma once

#include <memory>
#include <vector>

#include "runtime/program.h"
#include "tune/operator_tuner.h"
#include "tune/search.h"

namespace burnish {

// A contest goes in heats. In each, the best candidate so far and a few challengers take turns at
// being the nodes' kernel while the whole model runs. A "seat" is one of those nodes.
class Contest {
 public:
  // The incumbent and its challengers.
  static constexpr int kLanes = 4;

  // With `settled`, the tactic and packing are those, and only params are searched.
  Contest(const Program& program, std::vector<int> nodes, Workload workload,
          const KernelChoice* settled);

  const std::vector<int>& nodes() const { return nodes_; }

  // Prepares the next challengers, and returns how many there are.
  int start_heat();
  size_t scratch_bytes() const;
  // Runs and times the entrant whose turn it is. In kLanes successive runs, each has one turn.
  void run_turn(size_t seat, int run, const Buffers& buffers);
  // Whether a challenger won beyond noise. It then has to pass verify().
  bool pick_winner();
  // Runs the model's own step, and the winner on the same data to compare their outputs.
  void verify(size_t seat, const Step& original, const Buffers& buffers, std::byte* scratch);
  // Promotes the winner, if there is one and its output held. Returns false if it did not.
  bool finish_heat();

  // Adds the best candidate to the schedule, and to the list of improvements if it is one.
  void record(TuningResult& result) const;

 private:
  struct Entrant {
    Candidate candidate;
    // These three are by seat.
    std::vector<std::shared_ptr<const Kernel>> kernels;
    std::vector<Step> steps;
    std::vector<std::vector<double>> seconds;
  };

  Entrant enter(Candidate candidate, const Entrant* sibling) const;

  const Program& program_;
  std::vector<int> nodes_;
  Workload workload_;
  std::vector<Entrant> entrants_;  // The incumbent first.
  Search search_;
  size_t winner_ = 0;
  double winner_speedup_ = 1;
  bool winner_differs_ = false;
  double speedup_ = 1;
  double seconds_ = 0;
};

}  // namespace burnish
