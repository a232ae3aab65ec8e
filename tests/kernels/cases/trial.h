// A case made ready to run: its site, its inputs and the reference's answer.
#pragma once

#include <optional>
#include <vector>

#include "cases/case.h"
#include "kernels/tactic.h"

namespace burnish::testing {

// The largest error of an element, relative to that element or, if it is larger, to the root mean
// square of all. Infinities, NaNs and anything but floats must match, or the error is infinite.
double worst_error(const Tensor& got, const Tensor& want);

class Trial {
 public:
  explicit Trial(const Case& source);

  Site site(Isa isa) const { return {graph_, graph_.nodes.back(), isa}; }
  Workload workload(int threads) const;
  // The site's inputs: null where one is left out.
  std::vector<const Tensor*> inputs() const;
  // The reference's outputs, which are computed on first use.
  const std::vector<Tensor>& expected();
  double tolerance(const Tactic& tactic) const;

 private:
  std::vector<const Tensor*> inputs_of(const Node& node) const;

  Graph graph_;
  std::vector<Tensor> values_;  // By id, up to the site's inputs.
  std::optional<std::vector<Tensor>> expected_;
  double tolerance_;
};

}  // namespace burnish::testing
