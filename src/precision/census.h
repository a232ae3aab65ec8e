// How much of a model's work is done at which precision, read from its graph alone. So it holds for
// models that arrive quantized too.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace burnish {

// For each graph of for_each_graph() and each of its nodes, at the shapes of `sample`. Only
// convolutions, matrix products, attention and recurrent layers count.
std::vector<std::vector<double>> count_multiply_adds(const Graph& graph,
                                                     std::span<const Tensor> sample);

// In multiply-adds.
struct Census {
  double total = 0;
  double int8 = 0;
  double bfloat16 = 0;
};

Census take_census(const Graph& graph, std::span<const Tensor> sample);

// Whether the graph computes in 16 bits, or rounds to them.
bool computes_in_16_bits(const Graph& graph);
bool is_quantized(const Graph& graph);
// Whether any constant is stored in 16 bits.
bool has_16_bit_weights(const Graph& graph);

}  // namespace burnish
