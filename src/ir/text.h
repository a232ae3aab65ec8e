// The graph as text, for people and for tests. It reads back, apart from origins and the elements
// of large constants.
//
//   input x: float32[batch,3,8,8]
//   const w: float32[4,3,3,3]
//   const low: float32[] = [0]
//   y = Conv(x, w) {pads=[1,1,1,1]}: float32[batch,4,8,8]
//   z = Clip(y, low, _): float32[batch,4,8,8]
//   output z
//   output "other name" = y
//
// `_` is an input or output left out, and `#` starts a comment. Floats are written with a point or
// an exponent, strings in quotes, tensors as `{value=float32[1] = [0]}`. A name is quoted unless it
// is letters, digits, `_` and `.`, and gets a suffix such as `.1` if another value has it.
//
// A node's bodies follow it, each as `body { ... }` with names of its own. The types of their
// inputs are optional.
//
// The types of node outputs are optional when reading. `?` is an unknown size, which is also what
// an expression such as `2*batch` reads as. `float32[...]` has an unknown rank.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace burnish {

struct TextOptions {
  bool types = true;     // Of node outputs.
  bool origins = false;  // As comments.
};

std::string to_text(const Graph& graph, TextOptions options = {});
// "{axis=1, keepdims=0}".
std::string to_text(const Attributes& attributes);

// A constant given without elements gets pseudo-random ones, seeded by its name: floats in
// [-1, 1), integers and bools 0 or 1. Errors give the line and column.
Graph parse_graph(std::string_view text);

}  // namespace burnish
