// What the tactics of the narrow operators read from a node and from its buffers.
#pragma once

#include "base/math.h"
#include "kernels/conv_site.h"
#include "kernels/simd/ending.h"

namespace burnish {

// A dense layer counts as a 1x1 convolution along its rows. The result has no weights.
ConvSite narrow_conv(const Site& site);

// `scale` is the index of that input.
Levels levels_at(const Buffers& buffers, size_t scale);

// The part of an Ending that follows from the node.
class NarrowOutput {
 public:
  NarrowOutput(const Site& site, int64_t channels);

  // All but the sums and their scales, for a block of positions and channels.
  Ending ending(const Buffers& buffers, Range positions, Range channels) const;
  const Endings& functions() const { return *functions_; }

 private:
  const Endings* functions_;
  Finish finish_;
  DType dtype_;
  int64_t channels_;
};

}  // namespace burnish
