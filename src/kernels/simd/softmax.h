// Softmax over contiguous rows.
#pragma once

#include <cstdint>

#include "base/cpu.h"

namespace burnish {

// to = softmax(scale * from + mask) over `size` floats. `mask` may be null, and `from` may be `to`.
using SoftmaxFn = void (*)(const float* from, float scale, const float* mask, float* to,
                           int64_t size);

SoftmaxFn softmax_fn(Isa isa);

}  // namespace burnish
