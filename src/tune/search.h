// The search for one workload's best kernel: from the default, a step at a time along one knob.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "kernels/tactic.h"

namespace burnish {

struct Candidate {
  const Tactic* tactic = nullptr;
  Params packing;
  // May leave knobs to their defaults.
  Params params;
};

// Such as "dense vectors=2 row_block=48".
std::string to_string(const Candidate& candidate);

class Search {
 public:
  // `repackings` are the other tactics and packings that may be tried.
  Search(Candidate start, std::vector<Candidate> repackings);

  const Candidate& best() const { return best_; }
  void accept(Candidate winner);

  // Up to `count` candidates that were not proposed before, given the knobs of best(). Repackings
  // come first, because they change what the knobs mean, and then the nearest settings.
  std::vector<Candidate> propose(const std::vector<Knob>& knobs, size_t count);

 private:
  Candidate best_;
  std::vector<Candidate> repackings_;
  std::set<std::string> tried_;
};

// Every packing of each of `tactics` at `site`, the defaults first.
std::vector<Candidate> all_packings(const Site& site, const std::vector<const Tactic*>& tactics);

}  // namespace burnish
