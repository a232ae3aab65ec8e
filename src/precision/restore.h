// Finding the few layers that must go back to a higher precision.
//
// Each trial builds and runs the whole model, so a large one cannot afford a trial for every layer.
// Squared errors of different layers add up, nearly. The search therefore measures groups, keeps
// halving the one that does the most harm, and shares out a group's harm by a prior. Bisection then
// finds how many of the worst layers have to go back.
#pragma once

#include <functional>
#include <span>
#include <vector>

namespace burnish {

struct Suspect {
  // Its expected squared error, in any unit. Positive.
  double prior = 1;
  // What restoring it would cost, in any unit. Positive.
  double worth = 1;
};

struct Inquiry {
  // Both take, for each suspect, whether it is lowered. The error is a share of the budget.
  std::function<double(const std::vector<bool>&)> error;
  std::function<bool(const std::vector<bool>&)> accepts;
  // The most calls of `error`.
  int trials = 0;
};

// Which suspects may stay lowered, given that all together are not accepted. The answer has been
// accepted, unless it is none of them.
std::vector<bool> acquit(std::span<const Suspect> suspects, const Inquiry& inquiry);

// The few suspects that cause much of the error for little of the work. Their `worth` is their
// share of the model's multiply-adds. None if the error is small, or is spread over the model.
std::vector<size_t> find_fragile(std::span<const Suspect> suspects, const Inquiry& inquiry);

}  // namespace burnish
