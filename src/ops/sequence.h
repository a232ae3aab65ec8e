// Sequences of tensors, which exist only between the nodes of a graph.
//
// At run time a sequence is an empty Tensor whose owner holds the items, so slots, bodies and the
// reference carry it like any other value, and adding an item copies no elements. Its Type says
// that it is a sequence, and that keeps it from every operator and plan that would take it for a
// tensor.
#pragma once

#include "burnish/tensor.h"
#include "ir/type.h"

namespace burnish {

bool is_sequence(const Tensor& value);
// The type of a tensor or a sequence, without contents.
Type actual_type(const Tensor& value);

}  // namespace burnish
