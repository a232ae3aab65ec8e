// Which layers gain from a narrower precision, once conversions are paid for.
#pragma once

#include <span>
#include <vector>

#include "precision/variants.h"

namespace burnish {

// Both take the precision that each layer has and the one that it could get, and put it back in
// `wanted` where that would be no faster.

// `quantized` may be null if no layer wants int8.
void choose_by_formula(std::span<const Layer> layers, const Quantized* quantized,
                       const Assignment& base, Assignment& wanted);

void choose_by_timing(const Graph& graph, std::span<const Layer> layers, Variants& variants,
                      const PrecisionJob& job, const Assignment& base, Assignment& wanted);

}  // namespace burnish
