// Two lowerings of one graph, raced against each other. They may differ in many decisions at once:
// each step's time is charged to the decision that caused it, so one race settles them all.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "tune/race.h"
#include "tune/stint.h"

namespace burnish {

// Nodes of the graph before lowering, by their indices.
using Footprint = std::set<int>;

// Gives each node an origin by which its index can be told from whatever it is lowered to.
Graph stamped(Graph graph);
Footprint footprint_of(const std::vector<Origin>& origins);
bool overlap(const Footprint& a, const Footprint& b);

struct DuelResult {
  // For each footprint. The times are the incumbent's, over all samples.
  std::vector<Standing> parts;
  Standing whole;
};

// Both programs are of a stamped graph, and differ in decisions with these footprints, which do not
// overlap. Plays a few rounds in any case, and more until `deadline` while any part is undecided.
DuelResult duel(Stint& stint, Session& incumbent, Session& challenger,
                std::span<const Footprint> footprints, double deadline);

// The fewest runs of each sample in a duel.
constexpr int kMinDuelRuns = 10;

}  // namespace burnish
