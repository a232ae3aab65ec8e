// Racing what the providers offer. Each candidate changes the best settings so far in one respect,
// and replaces them if the guard finds it right and faster. The bank is told after each race, so
// the next job, or one that resumes, goes on from there.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpu/gpu.h"
#include "optimize/guard.h"
#include "tune/bank.h"

namespace burnish::gpu {

class Tuner {
 public:
  // Comes before the passes, so that the bank knows the model whichever of them are kept.
  Tuner(const Target& target, Guard& guard, const Options& options, Bank& bank, Budget& budget,
        Progress& progress);

  // Subgraph tuning chooses the provider and its options, and operator tuning the CUDA graph.
  void run(Stage stage, double until_percent, std::vector<StepReport>& steps);
  // Starts from the settings of an offline source.
  StepReport inherit(Settings settings);

  // Of the guard's best recipe, for the job's shapes.
  Settings best() const;
  // Why `settings` cannot be tried. Empty if they can.
  std::string obstacle_to(const Settings& settings) const;
  // Raced if the job has a budget, which also pays for building the engines. The best graph stays
  // unless another is given.
  StepReport attempt(Rewrite rewrite, const Settings& settings, const Graph* graph = nullptr);

 private:
  std::optional<BankEntry> recall(const Question& question);
  StepReport adopt(std::string_view name, std::string_view summary, const Settings& settings);

  const Target& target_;
  Guard& guard_;
  const Options& options_;
  Bank& bank_;
  Budget& budget_;
  Progress& progress_;
  uint64_t model_;
  // Absent if the samples differ in rank.
  std::optional<ShapeRange> range_;
};

}  // namespace burnish::gpu
