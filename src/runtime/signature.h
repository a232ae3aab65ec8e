// What a graph demands of its inputs.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace burnish {

class Signature {
 public:
  // `graph` must outlive this.
  explicit Signature(const Graph& graph);

  // Throws unless the number, types and sizes fit. Rewrites rely on sizes of the same name being
  // equal, so that is checked too. Allocates nothing on success.
  void check(std::span<const Tensor> inputs) const;

 private:
  struct Axis {
    size_t input = 0;
    size_t index = 0;
  };
  struct Tie {
    Axis first;
    Axis other;
  };

  const Graph& graph_;
  std::vector<Tie> ties_;
};

}  // namespace burnish
