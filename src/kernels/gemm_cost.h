// A cost model for the knobs of a matrix product. It only decides what the tuner tries first, so it
// is kept to the three things that matter most: how full the tiles are, how often the operands are
// fetched again, and how evenly the threads are loaded.
#pragma once

#include <cstdint>

#include "kernels/panels.h"

namespace burnish {

// In rough cycles, for `batches` products with `params` for GemmGrid's knobs.
double estimate_product(const Panels& panels, int64_t batches, int64_t rows, int threads,
                        const Params& params);

}  // namespace burnish
