// The points at which lowering could go more than one way, and only timing can tell which is
// faster.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "lower/schedule.h"

namespace burnish {

struct Decision {
  // The pattern's name and its work, such as "inverted_residual(...)". Like kernel_key(), it holds
  // no names or weights, so the same block in any model has the same key. Sizes appear
  // only within types, as in "float32[batch,8]", where the bank can find them.
  std::string key;
  // The default first.
  std::vector<std::string_view> options;
  // Of the nodes whose cost the decision changes.
  std::vector<Origin> origins;
  std::string_view chosen;
};

// Answers from a schedule, and keeps a list of the questions for the tuner.
class Decider {
 public:
  // `schedule` must outlive this. It is followed only if it was timed on `machine`.
  explicit Decider(const Schedule& schedule, const std::string& machine = machine_key());

  const Schedule& schedule() const { return schedule_; }
  // Whether the schedule's timings are from this kind of machine. If not, defaults apply.
  bool tuned_here() const { return tuned_here_; }

  std::string_view decide(Decision decision);
  const std::vector<Decision>& decisions() const { return decisions_; }

 private:
  const Schedule& schedule_;
  bool tuned_here_;
  std::vector<Decision> decisions_;
};

}  // namespace burnish
