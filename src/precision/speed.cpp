#include "precision/speed.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "tune/duel.h"

namespace burnish {
namespace {

// Below this much work a call's overhead is all there is.
constexpr double kLeastMultiplyAdds = 1 << 14;
// Each input is converted once and each sum is scaled once, which takes so many products to repay.
constexpr int64_t kFewestOutputs = 16;
constexpr int64_t kLeastDepth = 16;

// Restoring a layer moves conversions to its neighbours, so they are raced again.
constexpr int kMaxRaces = 3;

// Layers that are timed together, and the nodes whose time is theirs.
struct Team {
  std::vector<size_t> layers;
  Footprint footprint;
};

// One for each layer that differs, in the order of their stamps.
std::vector<Team> single_teams(const Graph& graph, std::span<const Layer> layers,
                               const Assignment& base, const Assignment& wanted) {
  std::vector<int> first_stamps = {0};
  for (const Graph* part : graphs_in(graph)) {
    first_stamps.push_back(first_stamps.back() + static_cast<int>(part->nodes.size()));
  }
  std::vector<Team> teams;
  Footprint taken;
  // Backwards, since an Add of two products goes to the later one.
  for (size_t index = layers.size(); index-- > 0;) {
    const Layer& layer = layers[index];
    Team team = {{index}, {first_stamps[layer.graph] + layer.node}};
    for (const int node : layer.tail) {
      const int stamp = first_stamps[layer.graph] + node;
      if (taken.insert(stamp).second) team.footprint.insert(stamp);
    }
    if (wanted[index] != base[index]) teams.push_back(std::move(team));
  }
  std::ranges::reverse(teams);
  return teams;
}

// Joins the teams whose layers share a kernel in `program`, as those of a fused block do.
void join_fused(const Program& program, std::vector<Team>& teams) {
  for (int node = 0; node < program.node_count(); ++node) {
    const Footprint own = footprint_of(program.site(node).node.origins);
    Team* first = nullptr;
    for (Team& team : teams) {
      if (!overlap(team.footprint, own)) continue;
      if (!first) {
        first = &team;
        continue;
      }
      const Team joining = std::exchange(team, {});
      first->layers.insert(first->layers.end(), joining.layers.begin(), joining.layers.end());
      first->footprint.insert(joining.footprint.begin(), joining.footprint.end());
    }
  }
  std::erase_if(teams, [](const Team& team) { return team.layers.empty(); });
}

}  // namespace

void choose_by_formula(std::span<const Layer> layers, const Quantized* quantized,
                       const Assignment& base, Assignment& wanted) {
  for (size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    if (layer.kind == LayerKind::kDepthwise) continue;
    if (layer.multiply_adds < kLeastMultiplyAdds || layer.outputs < kFewestOutputs ||
        layer.taps * layer.channels < kLeastDepth) {
      wanted[i] = base[i];
    }
  }
  // A depthwise layer does so little with each element that it gains only if it is handed bytes.
  for (size_t i = 0; quantized && i < layers.size(); ++i) {
    if (layers[i].kind != LayerKind::kDepthwise) continue;
    const auto maker = std::ranges::find_if(layers, [&](const Layer& layer) {
      return layer.graph == layers[i].graph && layer.result == layers[i].input;
    });
    if (maker == layers.end() || wanted[maker - layers.begin()] != Precision::kInt8) {
      wanted[i] = base[i];
    }
  }
}

void choose_by_timing(const Graph& graph, std::span<const Layer> layers, Variants& variants,
                      const PrecisionJob& job, const Assignment& base, Assignment& wanted) {
  Session incumbent(job.build(variants.write(base, /*stamp=*/true)));
  Stint stint(incumbent.program(), job.timing);
  Assignment candidate = std::exchange(wanted, base);
  double best_speedup = 1;
  for (int race = 0; race < kMaxRaces && candidate != base; ++race) {
    Session challenger(job.build(variants.write(candidate, /*stamp=*/true)));
    std::vector<Team> teams = single_teams(graph, layers, base, candidate);
    join_fused(incumbent.program(), teams);
    join_fused(challenger.program(), teams);
    std::vector<Footprint> footprints;
    footprints.reserve(teams.size());
    for (const Team& team : teams) footprints.push_back(team.footprint);

    const double deadline = stint.now() + (job.timing.seconds - stint.now()) / (kMaxRaces - race);
    const DuelResult result = duel(stint, incumbent, challenger, footprints, deadline);
    if (result.whole.speedup > best_speedup) {
      best_speedup = result.whole.speedup;
      wanted = candidate;
    }
    const Assignment raced = candidate;
    for (size_t team = 0; team < teams.size(); ++team) {
      if (result.parts[team].speedup > 1) continue;
      for (const size_t layer : teams[team].layers) candidate[layer] = base[layer];
    }
    if (candidate == raced) return;
  }
}

}  // namespace burnish
