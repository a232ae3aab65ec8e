// Telling the user at which precision each layer ended.
#pragma once

#include <span>
#include <string_view>

#include "burnish/optimize.h"
#include "precision/census.h"
#include "precision/precision.h"

namespace burnish {

std::string_view precision_name(Precision precision, Device device);

// Of all the work that the census counted.
inline double share_in(const Census& census, double multiply_adds) {
  return census.total > 0 ? multiply_adds / census.total : 0;
}

// Lists each layer, and names those that stayed above the `goal`.
void report_layers(std::span<const LayerOutcome> layers, Precision goal, const Census& census,
                   Device device, Report& report);

}  // namespace burnish
