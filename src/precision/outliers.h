// Moving outliers from activations into weights. A few channels that are far larger than the rest
// leave the rest only a few of the 256 levels. Dividing them, and multiplying their weights, shares
// the trouble out between the two operands: Xiao et al. call it SmoothQuant.
#pragma once

#include <span>

#include "precision/feeds.h"

namespace burnish {

// Where the division can be folded into constants, it changes `graph` and what the feeds have
// `seen`. Elsewhere it costs a pass over the tensor, and a dense layer's feed gets `divisors` only
// if that gains much. Returns the number of feeds that it evened out.
int move_outliers(Graph& graph, std::span<const Layer> layers, std::span<Feed> feeds,
                  const PrecisionJob& job);

}  // namespace burnish
