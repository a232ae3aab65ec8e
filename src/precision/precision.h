// Lowering a model's precision, layer by layer: where it is faster, and as far as the answers hold.
//
// A layer goes down a ladder: weights stored in 16 bits, bfloat16 products if the target has them,
// and int8 if the level asks. Speed decides first how far each could go. Then, if the result is not
// accepted, the rungs are tried from the top, and at each the most harmful layers stay behind.
#pragma once

#include <string_view>
#include <vector>

#include "precision/job.h"
#include "precision/layers.h"

namespace burnish {

struct LayerOutcome {
  Origin origin;
  double multiply_adds = 0;
  Precision precision = Precision::kFloat32;
  bool is_static = false;  // Of an int8 layer: whether its input's range is fixed.
  // Why it went no lower. Empty if it went all the way.
  std::string_view why;
};

struct Lowered {
  Graph graph;
  std::vector<LayerOutcome> layers;
  // The lowest precision on offer.
  Precision goal = Precision::kFloat32;
  int evened_inputs = 0;  // Of int8 layers: tensors whose outliers were moved into weights.
  int restored = 0;       // Layers that stayed behind for accuracy.
};

// The examiner has accepted the result, unless no layer was lowered.
Lowered lower_precision(const Graph& graph, const PrecisionJob& job);

}  // namespace burnish
