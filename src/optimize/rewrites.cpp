#include "optimize/rewrites.h"

#include <algorithm>
#include <string>
#include <utility>

#include "ir/walk.h"
#include "lower/binding.h"
#include "lower/lower.h"
#include "optimize/options.h"

namespace burnish {
namespace {

// Lowering packs no weights, so it tells cheaply whether a step is worth a build.
Graph lowered_graph(const Recipe& recipe) {
  Decider decider(recipe.schedule);
  return lower(recipe.graph, decider);
}

template <const LoweringStep& kStep>
int enable_fusion(Recipe& recipe) {
  const int before = count_nodes(lowered_graph(recipe));
  recipe.schedule.disabled.erase(std::string(kStep.name));
  return std::abs(before - count_nodes(lowered_graph(recipe)));
}

int enable_fast_algorithms(Recipe& recipe) {
  recipe.schedule.disabled.erase(std::string(kFastAlgorithms.name));
  const auto defaults_to_one = [&](const Graph& lowered, const Node& node) {
    const auto tactics = eligible_tactics({lowered, node, active_isa()}, recipe.schedule);
    return !tactics.empty() && tactics.front()->approximate;
  };
  return count_nodes(lowered_graph(recipe), defaults_to_one);
}

struct LoweringRewrite {
  LoweringStep step;
  int (*enable)(Recipe&);
};

constexpr LoweringRewrite kLoweringRewrites[] = {{kFuseEpilogues, enable_fusion<kFuseEpilogues>},
                                                 {kFuseBlocks, enable_fusion<kFuseBlocks>},
                                                 {kFastAlgorithms, enable_fast_algorithms}};

}  // namespace

void disable_lowering_steps(Schedule& schedule, const Options& options) {
  for (const LoweringStep& step : kLoweringSteps) {
    if (is_disabled(options, step.name)) schedule.disabled.emplace(step.name);
  }
  if (is_disabled(options, kSpendMemory.name)) schedule.disabled.emplace(kSpendMemory.name);
}

void disable_lowering_rewrites(Schedule& schedule) {
  for (const LoweringRewrite& entry : kLoweringRewrites) schedule.disabled.emplace(entry.step.name);
}

std::vector<Rewrite> pass_rewrites(std::span<const Pass> passes) {
  std::vector<Rewrite> rewrites;
  for (const Pass& pass : passes) {
    rewrites.push_back(
        {pass.name, pass.summary, [pass](Recipe& recipe) { return pass.run(recipe.graph); }});
  }
  return rewrites;
}

std::vector<Rewrite> lowering_rewrites() {
  std::vector<Rewrite> rewrites;
  for (const LoweringRewrite& entry : kLoweringRewrites) {
    rewrites.push_back({entry.step.name, entry.step.summary, entry.enable});
  }
  return rewrites;
}

// A copy to fall back on costs more than most rewrites do, so one serves for all of them.
void apply_unchecked(std::span<const Rewrite> rewrites, Recipe& recipe,
                     const std::function<void(size_t)>& announce) {
  Recipe fallback = recipe;
  size_t first_since = 0;
  for (size_t i = 0; i < rewrites.size(); ++i) {
    if (announce) announce(i);
    try {
      rewrites[i].apply(recipe);
      check_structure(recipe.graph);
    } catch (const std::exception&) {
      // The model is right without it. Only optimize() has a report in which to name it.
      for (; first_since < i; ++first_since) rewrites[first_since].apply(fallback);
      ++first_since;
      recipe = fallback;
    }
  }
}

}  // namespace burnish
