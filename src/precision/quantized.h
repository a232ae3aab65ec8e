// Everything that int8 needs for any layer that may get it, worked out once.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "precision/feeds.h"
#include "precision/rounding.h"

namespace burnish {

constexpr std::string_view kNeedsData = "it needs calibration data";

struct QuantizedLayer {
  // Why it has no int8 form. If this is empty, the rest is valid.
  std::string_view obstacle;
  size_t feed = 0;
  ByteWeights weights;
  // The modelled error in its results, squared and relative. A guess where no data was seen.
  double noise = 0;
};

struct Quantized {
  // Still in float32 and with the same nodes, but with outliers moved.
  Graph graph;
  std::vector<Feed> feeds;
  std::vector<QuantizedLayer> layers;
  int evened_feeds = 0;

  bool is_static(size_t layer) const { return feeds[layers[layer].feed].grid.has_value(); }
};

Quantized quantize(const Graph& graph, std::span<const Layer> layers, const PrecisionJob& job);

// What stands in the way of any narrow product. Empty if nothing does.
std::string_view obstacle_to_narrow_products(const Layer& layer);

}  // namespace burnish
