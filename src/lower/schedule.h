// The schedule: how a graph is computed on one kind of machine. Any schedule is safe with any
// graph, since whatever does not apply is ignored, and the empty one gives the defaults.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/tactic.h"

namespace burnish {

// A part of lowering that can be switched off, as a pass can.
struct LoweringStep {
  std::string_view name;
  std::string_view summary;
};

constexpr LoweringStep kPropagateLayouts = {
    "propagate_layouts", "keeps tensors channels-last between layers, and transposes lazily"};
constexpr LoweringStep kFuseEpilogues = {
    "fuse_epilogues", "applies bias, residual and activation while a result is in registers"};
constexpr LoweringStep kFuseBlocks = {
    "fuse_blocks", "runs a depthwise convolution with its neighbours, and gates with what follows"};
constexpr LoweringStep kFastAlgorithms = {
    "fast_algorithms", "lets convolutions trade multiplications for additions (Winograd)"};

constexpr LoweringStep kLoweringSteps[] = {kPropagateLayouts, kFuseEpilogues, kFuseBlocks,
                                           kFastAlgorithms};

// Off in a model for a small device. It is not in the list, as the device decides, and not a race.
constexpr LoweringStep kSpendMemory = {
    "spend_memory", "widens float16 weights at load, and lays out the arena quickly"};

// The best params that were found for one set of input shapes.
struct TunedShape {
  std::vector<Shape> inputs;
  Params params;
};

struct KernelChoice {
  std::string tactic;
  int version = 0;
  Params packing;
  // Other shapes borrow from the nearest of these.
  std::vector<TunedShape> shapes;
};

struct Schedule {
  // The names of the lowering steps that are switched off. These hold on any machine.
  std::set<std::string, std::less<>> disabled;

  // Where the choices were timed: machine_key() and the thread count. Empty and 0 if untuned.
  std::string machine;
  int threads = 0;
  // The option taken at each of lowering's decisions, by the decision's key.
  std::map<std::string, std::string, std::less<>> decisions;
  // By kernel_key(), so that nodes which do the same work share a choice.
  std::map<std::string, KernelChoice, std::less<>> kernels;

  bool allows(const LoweringStep& step) const { return !disabled.contains(step.name); }
};

}  // namespace burnish
