// Seeded graphs that give lowering and planning as many chances to go wrong as will fit.
#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace burnish::testing {

// The first input is float32 and of rank 4. Its first size is often the symbol "batch".
Graph random_graph(uint64_t seed);

}  // namespace burnish::testing
