// Recognising the nodes that convert between floats and narrower types.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace burnish {

// Each of these takes null for no node.

// A DequantizeLinear of bytes to float32, with one scale for all of them.
bool widens_bytes(const Graph& graph, const Node* node);
// The same with a constant scale and zero point, as `op`, or the QuantizeLinear back.
bool has_fixed_levels(const Graph& graph, const Node* node, std::string_view op);
bool casts(const Graph& graph, const Node* node, DType from, DType to);
// A Cast or a DequantizeLinear of nothing but constants.
bool widens_constant(const Graph& graph, const Node& node);

// By value: whether it is widened from a narrower type, and read by products alone, as their
// weights. Those are left narrow until narrow_products() has chosen a kernel for them.
std::vector<bool> find_narrow_weights(const Graph& graph);

// Those that lowering has left without a reader.
void erase_unused_conversions(Graph& graph);

}  // namespace burnish
