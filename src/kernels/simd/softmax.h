// Softmax over contiguous rows, and down columns.
#pragma once

#include <cstdint>

#include "base/cpu.h"

namespace burnish {

// to = softmax(scale * from + mask) over `size` floats. `mask` may be null, and `from` may be `to`.
using SoftmaxFn = void (*)(const float* from, float scale, const float* mask, float* to,
                           int64_t size);

SoftmaxFn softmax_fn(Isa isa);

// The softmax of each of `columns` adjacent columns, whose `size` floats lie `stride` apart.
using ColumnSoftmaxFn = void (*)(const float* from, float* to, int64_t size, int64_t columns,
                                 int64_t stride);

ColumnSoftmaxFn column_softmax_fn(Isa isa);

}  // namespace burnish
