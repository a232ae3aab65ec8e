// A model of the error that int8 leaves in a layer's results. Rounding to a step s adds noise of
// variance s²/12 to each element, independently, and the product sums it up.
#pragma once

#include <span>
#include <vector>

#include "precision/feeds.h"

namespace burnish {

class NoiseModel {
 public:
  // `seen` describes the layer's input.
  NoiseModel(const Graph& graph, const Layer& layer, const Distribution& seen, bool has_byte_dot);

  // The noise as a share of the variance of the results, if the input's channels are divided by
  // `divisors` and the weights are multiplied by them. They may be empty.
  double of_weights(std::span<const float> divisors) const;
  double of_static_input(std::span<const float> divisors) const;
  double of_dynamic_input(std::span<const float> divisors) const;

  // For each input channel: the sum of its weights' squares, over the variance of the results.
  const std::vector<double>& importance() const { return importance_; }
  // And the largest magnitude among them.
  const std::vector<float>& peaks() const { return peaks_; }

 private:
  double of_input(double squared_range, std::span<const float> divisors) const;

  const Graph& graph_;
  const Layer& layer_;
  const Distribution& seen_;
  bool has_byte_dot_;
  std::vector<double> importance_;
  std::vector<float> peaks_;
  double signal_ = 0;
};

}  // namespace burnish
