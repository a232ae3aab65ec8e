// The two sweeps of a group norm, over a piece of an image in either layout.
#pragma once

#include <cstdint>

#include "base/cpu.h"

namespace burnish {

// Dense rows. Each column is a channel, and has its own entry in the arrays below.
struct ImagePiece {
  const float* from;
  int64_t rows;
  int64_t columns;
};

struct MomentFns {
  // The mean, and the sum of the squared deviations from it.
  void (*measure)(const ImagePiece&, float* means, float* squares);
  // to = (from - mean) * factor + bias.
  void (*normalize)(const ImagePiece&, const float* means, const float* factors,
                    const float* biases, float* to);
};

MomentFns moment_fns(Isa isa);

}  // namespace burnish
