// A Resize as one small filter for each axis that it changes. The filters may be applied one after
// the other, in any order.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ops/op.h"

namespace burnish {

struct ResizeFilter {
  int axis = 0;
  int64_t input = 0;
  int64_t output = 0;
  // Output position o is the sum of weights[i] * input[sources[i]], for the `taps` values of i from
  // o * taps on. With a single tap, the weights are 1.
  int64_t taps = 1;
  Ints sources;
  std::vector<double> weights;
  // The positions that a crop leaves outside the input, which get the extrapolation value.
  Ints outside;
};

// In the order of their axes. `inputs` are the node's, of which the first is not read. The output
// must not be empty.
std::vector<ResizeFilter> resize_filters(const Attributes& attributes, const Shape& shape,
                                         std::span<const Tensor* const> inputs);

// The cubic convolution kernel of Keys (1981), at a distance from its centre.
double cubic_weight(double distance, double a);

}  // namespace burnish
