// Choosing the 256 levels of a static activation: a wide range rounds coarsely, and a narrow one
// cuts values off.
#pragma once

#include <cstdint>
#include <span>

#include "burnish/optimize.h"
#include "precision/distribution.h"

namespace burnish {

// Level q stands for (q - zero) * scale.
struct Grid {
  float scale = 1;
  uint8_t zero = 0;
};

// `importance` is, for each channel, the squared error that a unit of error in it causes further
// on.
Grid choose_grid(const Distribution& distribution, std::span<const double> importance,
                 Calibration method);

}  // namespace burnish
