// The steps of an optimization, in one form whether they change the graph or the schedule.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "burnish/optimize.h"
#include "optimize/source.h"
#include "passes/pass.h"

namespace burnish {

struct Rewrite {
  std::string_view name;
  std::string_view summary;
  // Returns the number of changes.
  std::function<int(Recipe&)> apply;
  // Whether it is dropped unless it is faster. Others are kept unless they are slower.
  bool must_win = false;
};

// Switches off the lowering steps that the user disabled.
void disable_lowering_steps(Schedule& schedule, const Options& options);
// Switches off the lowering steps that count as optimizations, and so are not in the baseline.
void disable_lowering_rewrites(Schedule& schedule);

std::vector<Rewrite> pass_rewrites(std::span<const Pass> passes);
// Each switches one of those lowering steps on again.
std::vector<Rewrite> lowering_rewrites();

// Runs nothing to check the results, but leaves out each rewrite that throws. `announce` gets the
// index of each before it starts.
void apply_unchecked(std::span<const Rewrite> rewrites, Recipe& recipe,
                     const std::function<void(size_t)>& announce = {});

}  // namespace burnish
