// Which of a model's inputs a user means by a name. In order of preference:
//
//   the input's own name, spaces and full-width punctuation aside, with or without ":0";
//   "input_0[image]": the input that the last key names;
//   "input_1": the second input;
//   "input_0[1](0)": nested elements, which must cover all inputs, in flattened order.
#pragma once

#include <span>
#include <vector>

#include "burnish/shapes.h"
#include "ir/graph.h"

namespace burnish {

// An index into the graph's inputs for each of `stated`, none twice. Errors list the inputs.
std::vector<size_t> find_inputs(const Graph& graph, std::span<const InputShapes> stated);

}  // namespace burnish
