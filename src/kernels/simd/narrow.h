// Conversion between float32 and the narrow types that models store: small integers with a scale,
// and the 16-bit floats.
#pragma once

#include <cstdint>

#include "base/cpu.h"
#include "burnish/tensor.h"

namespace burnish {

// Floats take no notice of the scale and the zero point.
using NarrowFn = void (*)(const void* from, void* to, int64_t size, float scale, float zero_point);

// Both are null for a type that has no such code on `isa`.
NarrowFn narrow_fn(Isa isa, DType to);
NarrowFn widen_fn(Isa isa, DType from);

}  // namespace burnish
