#include "tune/search.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/format.h"
#include "lower/binding.h"

namespace burnish {
namespace {

// Every combination of the knobs' values, by how many differ from the default.
std::vector<Params> combinations(const std::vector<Knob>& knobs) {
  std::multimap<int, Params> by_changes = {{0, {}}};
  for (const Knob& knob : knobs) {
    for (const auto& [changes, partial] : std::exchange(by_changes, {})) {
      for (const int value : knob.values) {
        by_changes.emplace(changes + (value != knob.preferred), partial)
            ->second.emplace(knob.name, value);
      }
    }
  }
  std::vector<Params> all;
  all.reserve(by_changes.size());
  for (auto& [changes, params] : by_changes) all.push_back(std::move(params));
  return all;
}

// Setting one knob to a value that is so many places from the present one.
struct Turn {
  std::string_view knob;
  int value = 0;
  int64_t places = 0;
};

std::vector<Turn> all_turns(const std::vector<Knob>& knobs, const Params& params) {
  std::vector<Turn> turns;
  for (const Knob& knob : knobs) {
    const auto present = std::ranges::find(knob.values, params.find(knob.name)->second);
    for (auto value = knob.values.begin(); value != knob.values.end(); ++value) {
      if (value != present) turns.push_back({knob.name, *value, std::abs(value - present)});
    }
  }
  return turns;
}

Params turned(Params params, const Turn& turn) {
  params.find(turn.knob)->second = turn.value;
  return params;
}

std::vector<Params> neighbours(const Params& params, const std::vector<Knob>& knobs,
                               const Search::Estimate& estimate) {
  // The model is rough, and the present params have proved good: each place away from them counts
  // as this much slower.
  constexpr double kDoubtPerPlace = 1.02;
  // Pairs are many, and matter only where two knobs depend on each other.
  constexpr size_t kMaxPairs = 9;

  using Ranking = std::multimap<double, Params>;
  const auto rank = [&](Ranking& ranking, Params neighbour, int64_t places) {
    const double cost = estimate(neighbour);
    ranking.emplace((cost > 0 ? cost : 1) * std::pow(kDoubtPerPlace, places), std::move(neighbour));
  };
  Ranking singles;
  Ranking pairs;
  const std::vector<Turn> turns = all_turns(knobs, params);
  for (auto first = turns.begin(); first != turns.end(); ++first) {
    rank(singles, turned(params, *first), first->places);
    for (auto second = turns.begin(); second != first; ++second) {
      if (first->knob == second->knob || first->places + second->places > 2) continue;
      rank(pairs, turned(turned(params, *first), *second), 2);
    }
  }
  std::vector<Params> ordered;
  for (Ranking* ranking : {&singles, &pairs}) {
    for (auto& [cost, neighbour] : *ranking) ordered.push_back(std::move(neighbour));
  }
  ordered.resize(std::min(ordered.size(), singles.size() + kMaxPairs));
  return ordered;
}

}  // namespace

std::string spell_choice(std::string_view name, const Params& packing, const Params& params) {
  std::string text(name);
  for (const Params* settings : {&packing, &params}) {
    for (const auto& [knob, value] : *settings) {
      text += value == kWhole ? cat(" {}=all", knob) : cat(" {}={}", knob, value);
    }
  }
  return text;
}

std::string to_string(const Candidate& candidate) {
  return spell_choice(candidate.tactic->name, candidate.packing, candidate.params);
}

Params variant_of(const Tactic& tactic, const Params& packing) {
  const auto variant = packing.find(tactic.variant_knob);
  return variant == packing.end() ? Params() : Params{*variant};
}

std::vector<Candidate> all_algorithms(const Site& site, const std::vector<const Tactic*>& tactics) {
  std::vector<Candidate> candidates;
  for (const Tactic* tactic : tactics) {
    std::vector<Knob> knobs = packing_knobs(*tactic, site);
    for (Knob& knob : knobs) {
      if (knob.name != tactic->variant_knob) knob.values = {knob.preferred};
    }
    for (Params& packing : combinations(knobs)) candidates.push_back({tactic, std::move(packing)});
  }
  return candidates;
}

std::vector<Candidate> all_packings(const Site& site, const Candidate& candidate) {
  const Tactic& tactic = *candidate.tactic;
  std::vector<Candidate> candidates;
  for (Params& packing : combinations(packing_knobs(tactic, site))) {
    if (variant_of(tactic, packing) == variant_of(tactic, candidate.packing)) {
      candidates.push_back({&tactic, std::move(packing)});
    }
  }
  return candidates;
}

Search::Search(std::vector<Candidate> repackings, std::set<std::string> tried)
    : repackings_(std::move(repackings)), tried_(std::move(tried)) {}

std::vector<Candidate> Search::propose(const Candidate& best, const std::vector<Knob>& knobs,
                                       const Estimate& estimate, size_t count,
                                       size_t max_repackings) {
  tried_.insert({to_string(best), spell_choice(best.tactic->name, best.packing)});
  std::vector<Candidate> proposals;
  const auto offer = [&](Candidate candidate, size_t limit) {
    if (proposals.size() < limit && tried_.insert(to_string(candidate)).second) {
      proposals.push_back(std::move(candidate));
    }
  };
  for (const Candidate& repacking : repackings_) offer(repacking, std::min(count, max_repackings));
  for (Params& params : neighbours(best.params, knobs, estimate)) {
    offer({best.tactic, best.packing, std::move(params)}, count);
  }
  return proposals;
}

}  // namespace burnish
