// Rounding a layer's weights to int8, with a scale for each output channel.
//
// The nearest level is best for each weight, but not for their sum. Inputs are correlated, so what
// one weight loses can be made up by those that are rounded after it. This is the method of GPTQ
// (Frantar et al.), in the form of Babai's nearest plane. The bias takes back the mean that is
// left.
#pragma once

#include <span>
#include <vector>

#include "precision/feeds.h"

namespace burnish {

struct ByteWeights {
  Tensor levels;  // int8, in the shape of the weights.
  Tensor scales;
  // To add to the bias. Empty if there is none, or no real data was seen.
  std::vector<float> correction;
};

// `covariance` may be null.
ByteWeights round_to_bytes(const Graph& graph, const Layer& layer, const Feed& feed,
                           const Covariance* covariance, const PrecisionJob& job);

}  // namespace burnish
