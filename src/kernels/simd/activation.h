// Activations over blocks of floats.
#pragma once

#include <cstdint>

#include "base/cpu.h"
#include "ops/lowered.h"

namespace burnish {

// Applies an activation to `rows` rows of `columns` floats that lie `stride` apart. `from` may be
// `to`. NaN stays NaN.
using ActivateFn = void (*)(const Activation& activation, const float* from, float* to,
                            int64_t rows, int64_t columns, int64_t stride);

// Null for Activation::kNone.
ActivateFn activate_fn(Isa isa, Activation::Kind kind);

}  // namespace burnish
