#include "tune/duel.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <utility>

#include "base/format.h"
#include "ir/walk.h"

namespace burnish {
namespace {

constexpr std::string_view kStamp = "(stamp)";
constexpr int kMinRounds = kMinDuelRuns / 2;
constexpr int kMaxRounds = 21;
constexpr int kNobody = -1;

// Equal for a node that both programs have.
std::string identity(const Program& program, int node) {
  const Site site = program.site(node);
  return cat("{} {}", kernel_key(site), footprint_of(site.node.origins));
}

// The footprint that is the last to come before `node`, or else the first of all.
int nearest_before(std::span<const Footprint> footprints, int node) {
  const auto distance = [&](const Footprint& footprint) {
    const auto after = footprint.upper_bound(node);
    return after == footprint.begin() ? std::pair(1, *after)
                                      : std::pair(0, node - *std::prev(after));
  };
  return static_cast<int>(std::ranges::min_element(footprints, {}, distance) - footprints.begin());
}

// For each node of `program`, the footprint that pays for it. A node outside them all that `other`
// does not have is a consequence of a decision before it, such as a conversion further on.
std::vector<int> find_payers(const Program& program, const Program& other,
                             std::span<const Footprint> footprints) {
  std::set<std::string> shared;
  for (int node = 0; node < other.node_count(); ++node) shared.insert(identity(other, node));

  std::vector<int> payers;
  for (int node = 0; node < program.node_count(); ++node) {
    const Footprint own = footprint_of(program.site(node).node.origins);
    const auto payer = std::ranges::find_if(
        footprints, [&](const Footprint& footprint) { return overlap(footprint, own); });
    if (payer != footprints.end()) {
      payers.push_back(static_cast<int>(payer - footprints.begin()));
    } else {
      const bool is_consequence = !own.empty() && !shared.contains(identity(program, node));
      payers.push_back(is_consequence ? nearest_before(footprints, *own.rbegin()) : kNobody);
    }
  }
  return payers;
}

// One program's timings.
class Side {
 public:
  Side(Session& session, const Program& other, std::span<const Footprint> footprints)
      : session_(session),
        payers_(find_payers(session.program(), other, footprints)),
        times_(footprints.size() + 1) {}

  // Returns the seconds of the whole model.
  double take_turn(Stint& stint) {
    // A footprint may cost nothing on one side, where all its steps are views.
    constexpr double kShortest = 1e-9;
    std::vector<double> seconds;
    for (const std::span<const Tensor> inputs : stint.samples())
      stint.time_nodes(session_, inputs, seconds);
    for (std::vector<double>& part : times_) part.push_back(kShortest);
    for (size_t node = 0; node < seconds.size(); ++node) {
      if (payers_[node] != kNobody) times_[payers_[node]].back() += seconds[node];
      times_.back().back() += seconds[node];
    }
    return times_.back().back();
  }

  DuelResult against(const Side& challenger) const {
    DuelResult result;
    for (size_t part = 0; part < times_.size(); ++part) {
      std::vector<double> ratios = times_[part];
      for (size_t round = 0; round < ratios.size(); ++round)
        ratios[round] /= challenger.times_[part][round];
      result.parts.emplace_back(judge(std::move(ratios))).seconds = median(times_[part]);
    }
    result.whole = result.parts.back();
    result.parts.pop_back();
    return result;
  }

 private:
  Session& session_;
  std::vector<int> payers_;
  // For each footprint and then for the whole model, by round.
  std::vector<std::vector<double>> times_;
};

}  // namespace

Graph stamped(Graph graph) {
  int index = 0;
  for_each_graph(graph, [&](Graph& part) {
    for (Node& node : part.nodes) {
      // Reports name a node by its first origin, which must not become the stamp.
      node.origins = {first_origin(part, node)};
      node.origins.push_back({.node = std::to_string(index++), .op = std::string(kStamp)});
    }
  });
  return graph;
}

Footprint footprint_of(const std::vector<Origin>& origins) {
  Footprint footprint;
  for (const Origin& origin : origins) {
    if (origin.op == kStamp) footprint.insert(std::atoi(origin.node.c_str()));
  }
  return footprint;
}

bool overlap(const Footprint& a, const Footprint& b) {
  return std::ranges::any_of(a, [&](int node) { return b.contains(node); });
}

DuelResult duel(Stint& stint, Session& incumbent, Session& challenger,
                std::span<const Footprint> footprints, double deadline) {
  std::array sides = {Side(incumbent, challenger.program(), footprints),
                      Side(challenger, incumbent.program(), footprints)};
  for (int round = 1;; ++round) {
    const double start = stint.now();
    stint.meter().start_round();
    // Strictly in turn: one that ran twice in a row would find its weights in the cache.
    const double seconds = sides[0].take_turn(stint);
    stint.meter().finish_round(seconds + sides[1].take_turn(stint), round > 1);
    if (round < kMinRounds) continue;

    DuelResult result = sides[0].against(sides[1]);
    if (round == kMaxRounds || 2 * stint.now() - start > deadline ||
        std::ranges::all_of(result.parts, &Standing::significant)) {
      return result;
    }
  }
}

}  // namespace burnish
