// Operator tuning: for each heavy operator, races tactics, packings, tiles, blocks and thread
// splits on the shapes that the model really sees.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lower/schedule.h"
#include "runtime/program.h"

namespace burnish {

// An operator whose default was beaten, at one set of shapes.
struct TunedOperator {
  std::string name;  // Of the first of the user's nodes behind it.
  std::string op;
  std::string shapes;
  std::string choice;  // The tactic and its params, for people.
  int count = 1;       // How many nodes do this same work.
  double seconds_before = 0;
  double seconds_after = 0;
};

struct TuningResult {
  Schedule schedule;
  int workloads = 0;   // Distinct ones that were raced.
  int candidates = 0;  // That were timed.
  int rejected = 0;    // Winners whose output differed from the default's.
  std::vector<TunedOperator> improved;
};

// Tunes for the shapes of `samples`, each a full set of inputs, for about `budget` seconds at most.
// Calls `progress` often with the fraction done; it may throw to stop the job. The result still
// has to prove itself on the whole model.
TuningResult tune_operators(const std::shared_ptr<const Program>& program,
                            std::span<const std::vector<Tensor>> samples, double budget,
                            const std::function<void(double)>& progress);

}  // namespace burnish
