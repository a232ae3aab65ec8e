// The race for one workload, which several nodes of a model may share.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tune/search.h"
#include "tune/stint.h"

namespace burnish {

// A contest goes in heats. In each, the best candidate so far and a few challengers take turns at
// being the nodes' kernel while the whole model runs. A "seat" is one of those nodes. Among many
// challengers some win by luck, so the last heat is a final between the best and the baseline, on
// fresh timings.
class Contest {
 public:
  // The incumbent and its challengers.
  static constexpr size_t kLanes = 4;

  struct Terms {
    std::vector<int> nodes;
    Workload workload;
    Candidate baseline;
    // Where an interrupted search had got to.
    std::optional<Candidate> leader;
    Search search;
    bool turns_knobs = true;
  };

  Contest(Stint& stint, const Program& program, Terms terms);

  // Fills the free lanes, and returns how many it filled. Challengers that need weights of their
  // own come in only while `spare_bytes` lasts.
  int start_heat(int64_t& spare_bytes);
  void start_final();

  // Entrants in the present heat.
  size_t size() const { return entrants_.size(); }
  size_t scratch_bytes() const;
  // Of the weights that challengers have packed for themselves, counted as they are in the graph.
  int64_t repacked_bytes() const;

  // Runs and times the entrant whose turn it is. In size() successive runs, each has one turn.
  double run_turn(size_t seat, size_t run, const Buffers& buffers);
  // Whether a challenger has won beyond noise. It then has to pass verify().
  bool pick_winner();
  // Runs the model's own step, and the winner on the same data to compare their outputs.
  void verify(size_t seat, const Step& original, const Buffers& buffers, std::byte* scratch);
  // Promotes the winner, if there is one and its output held, and drops those without a chance.
  void finish_heat();

  const Candidate& best() const { return entrants_[0].candidate; }
  // The last heat's incumbent's time, and by how much best() beat it there.
  double seconds() const { return seconds_; }
  double speedup() const { return speedup_; }
  // The candidates that have been dealt with.
  std::set<std::string> tried() const;

 private:
  struct Entrant {
    Candidate candidate;
    std::string proposal;  // As the search knows it.
    // These three are by seat.
    std::vector<std::shared_ptr<const Kernel>> kernels;
    std::vector<Step> steps;
    std::vector<std::vector<double>> seconds;  // In this heat.
    // The incumbent's times over this one's, in all their heats together.
    std::vector<double> ratios;
  };

  Entrant enter(Candidate candidate, const Entrant* sibling) const;
  int64_t weight_bytes() const;
  void promote_winner();

  Stint& stint_;
  const Program& program_;
  Terms terms_;
  Entrant baseline_;
  std::vector<Entrant> entrants_;  // The incumbent first.
  size_t winner_ = 0;
  bool winner_differs_ = false;
  double seconds_ = 0;
  double speedup_ = 1;
};

}  // namespace burnish
