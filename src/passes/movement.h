// Reading Reshapes and Transposes, and adding as few of them as will do.
#pragma once

#include <optional>

#include "ops/permutation.h"
#include "passes/rewriter.h"

namespace burnish {

// A Transpose's `perm`. Nothing if its input's rank is unknown.
std::optional<Ints> permutation_of(const Rewriter& graph, const Node& transpose);
// The one permutation that does `first` and then `second`.
Ints compose(const Ints& first, const Ints& second);

// Whether the output of `node` is its first input's elements in the same order. A Transpose that
// moves only axes of size 1 qualifies.
bool is_view(const Rewriter& graph, const Node& node);

// `x` in the shape `to`, taken from as far back in a chain of views as possible. Nothing if that
// would need sizes to be computed at run time.
std::optional<ValueId> add_reshape(Rewriter& graph, ValueId x, const Dims& to);

// Transpose(x), merged with a Transpose that made `x`.
ValueId add_transpose(Rewriter& graph, ValueId x, const Ints& permutation);

// A value as a Transpose of `source`.
struct Transposed {
  ValueId source = kNoValue;
  Ints permutation;
};

// Where `view` only splits the axes of a Transpose, or adds and drops axes of size 1, and that
// Transpose follows another view, the two views can be done as one before it. Adds that one.
std::optional<Transposed> hoist_view(Rewriter& graph, const Node& view);

// A constant as it lines up with a value of `rank` axes in a broadcast.
Tensor with_rank(const Tensor& tensor, int rank);

}  // namespace burnish
