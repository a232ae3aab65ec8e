// Follows the index tensors that exporters build from Range, such as
// arange(batch)[:, None] * length + arange(length), without knowing their sizes.
#pragma once

#include <optional>

#include "passes/rewriter.h"

namespace burnish {

// If each element of `id` is the sum of its coordinates times a step for each axis, those steps.
// None is negative, and that of an axis of size 1 is zero.
std::optional<Dims> index_steps(const Rewriter& graph, ValueId id);

// Whether the elements of `id`, in order, are all the numbers from 0 to below `count`.
bool counts_up_to(const Rewriter& graph, ValueId id, const Dim& count);

}  // namespace burnish
