// Nodes that scale and shift each channel by constants: batch norms, layer scales and biases.
#pragma once

#include <optional>
#include <vector>

#include "passes/rewriter.h"

namespace burnish {

// Constants that vary along one axis at most.
struct PerChannel {
  std::vector<double> values;  // A single one serves all channels.
  int axis = -1;               // Negative for a single value.

  double operator[](int64_t channel) const { return values[axis < 0 ? 0 : channel]; }
};

// A float32 constant as it broadcasts against a value of `rank` axes.
std::optional<PerChannel> as_per_channel(const Tensor* constant, int rank);

// x * scale + shift, with the shape of x.
struct ChannelAffine {
  ValueId x = kNoValue;
  PerChannel scale = {{1.0}};
  PerChannel shift = {{0.0}};

  // Negative if all channels are treated alike.
  int axis() const { return scale.axis < 0 ? shift.axis : scale.axis; }
};

// Reads a float32 BatchNormalization, Mul, Div, Add or Sub.
std::optional<ChannelAffine> as_channel_affine(const Rewriter& graph, const Node& node);

}  // namespace burnish
