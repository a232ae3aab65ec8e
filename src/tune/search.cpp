#include "tune/search.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>

#include "base/format.h"
#include "lower/binding.h"

namespace burnish {

std::string to_string(const Candidate& candidate) {
  std::string text(candidate.tactic->name);
  for (const Params* params : {&candidate.packing, &candidate.params}) {
    for (const auto& [name, value] : *params) {
      text += value == kWhole ? cat(" {}=all", name) : cat(" {}={}", name, value);
    }
  }
  return text;
}

Search::Search(Candidate start, std::vector<Candidate> repackings)
    : repackings_(std::move(repackings)) {
  std::erase_if(repackings_, [&](const Candidate& other) {
    return other.tactic == start.tactic && other.packing == start.packing;
  });
  accept(std::move(start));
}

void Search::accept(Candidate winner) {
  tried_.insert(to_string(winner));
  best_ = std::move(winner);
}

std::vector<Candidate> Search::propose(const std::vector<Knob>& knobs, size_t count) {
  std::multimap<int64_t, Candidate> by_distance;
  for (const Candidate& repacking : repackings_) by_distance.emplace(0, repacking);
  for (const Knob& knob : knobs) {
    const auto current = std::ranges::find(knob.values, best_.params.find(knob.name)->second);
    for (auto value = knob.values.begin(); value != knob.values.end(); ++value) {
      Candidate neighbour = best_;
      neighbour.params.find(knob.name)->second = *value;
      by_distance.emplace(std::abs(value - current), std::move(neighbour));
    }
  }
  std::vector<Candidate> proposals;
  for (auto& [distance, candidate] : by_distance) {
    if (proposals.size() == count) break;
    if (tried_.insert(to_string(candidate)).second) proposals.push_back(std::move(candidate));
  }
  return proposals;
}

std::vector<Candidate> all_packings(const Site& site, const std::vector<const Tactic*>& tactics) {
  std::multimap<int, Candidate> by_changes;
  for (const Tactic* tactic : tactics) {
    std::multimap<int, Candidate> own = {{0, {tactic}}};
    for (const Knob& knob : packing_knobs(*tactic, site)) {
      for (const auto& [changes, partial] : std::exchange(own, {})) {
        for (const int value : knob.values) {
          own.emplace(changes + (value != knob.preferred), partial)
              ->second.packing.emplace(knob.name, value);
        }
      }
    }
    by_changes.merge(own);
  }
  std::vector<Candidate> candidates;
  for (auto& [changes, candidate] : by_changes) candidates.push_back(std::move(candidate));
  return candidates;
}

}  // namespace burnish
