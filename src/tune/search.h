// The search for one workload's best kernel: from the default, a step at a time along its knobs.
#pragma once

#include <functional>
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

  bool packs_like(const Candidate& other) const {
    return tactic == other.tactic && packing == other.packing;
  }
  friend bool operator==(const Candidate&, const Candidate&) = default;
};

// Such as "dense vectors=2 row_block=48".
std::string spell_choice(std::string_view name, const Params& packing, const Params& params = {});
std::string to_string(const Candidate& candidate);

// The part of `packing` that, with the tactic, makes up the algorithm.
Params variant_of(const Tactic& tactic, const Params& packing);

// Each variant of each of `tactics`, packed by default.
std::vector<Candidate> all_algorithms(const Site& site, const std::vector<const Tactic*>& tactics);
// Every packing for the algorithm of `candidate`, those nearest to the default first.
std::vector<Candidate> all_packings(const Site& site, const Candidate& candidate);

class Search {
 public:
  // The cost model, for the best candidate's kernel. See Kernel::estimate().
  using Estimate = std::function<double(const Params&)>;

  // `repackings` are the other tactics and packings that may be tried. `tried` holds, as text, the
  // candidates that an earlier search has dealt with.
  Search(std::vector<Candidate> repackings, std::set<std::string> tried);

  // Up to `count` candidates that were not proposed before, given the best so far and its knobs.
  // Repackings come first, `max_repackings` at most, because they change what the knobs mean. Then
  // come changes to one knob, and last a few to two knobs at once, each in the order of its
  // promise.
  std::vector<Candidate> propose(const Candidate& best, const std::vector<Knob>& knobs,
                                 const Estimate& estimate, size_t count, size_t max_repackings);

  // All that was proposed, or passed as the best.
  const std::set<std::string>& tried() const { return tried_; }

 private:
  std::vector<Candidate> repackings_;
  std::set<std::string> tried_;
};

}  // namespace burnish
