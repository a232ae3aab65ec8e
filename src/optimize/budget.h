// The seconds that a job may spend on races and tuning, over all its sittings.
#pragma once

#include <algorithm>

#include "optimize/workspace.h"

namespace burnish {

class Budget {
 public:
  // `workspace` may be null. It knows what earlier sittings spent, and is told what this one does.
  Budget(double total, Workspace* workspace)
      : total_(total), spent_(workspace ? workspace->spent() : 0), workspace_(workspace) {}

  double total() const { return total_; }
  // What may still be spent by a stage that has to end when `share` of the total is gone.
  double left(double share) const { return std::max(0.0, share * total_ - spent_); }

  void spend(double seconds) {
    spent_ += seconds;
    if (workspace_) workspace_->record_spent(spent_);
  }

 private:
  double total_;
  double spent_;
  Workspace* workspace_;
};

}  // namespace burnish
