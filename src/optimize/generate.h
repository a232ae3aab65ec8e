// Test data for a user who brings none. It is seeded, so every job sees the same.
//
// Open sizes start at what is usual (batch 1, length 128, images 224) and shrink until the model
// runs. Token ids stay within their table. Masks are ones in the first sample, which is the one
// that is timed, and end in padding in the others, so that a rewrite which loses a mask is caught.
// Of three or more samples, the last has another batch size and length, if the model allows.
#pragma once

#include <string>
#include <vector>

#include "formats/shapes/stated.h"
#include "optimize/samples.h"
#include "runtime/session.h"

namespace burnish {

struct GeneratedData {
  std::vector<Tensors> samples;
  // The model's outputs for each.
  std::vector<Tensors> answers;
  // Names the sizes that were assumed. Empty if the model leaves none open.
  std::string warning;
};

// The model runs on each of the `count` samples. Throws, asking for data, if none can be found.
// `point` holds the sizes that the user has stated, if any.
GeneratedData generate_data(Session& session, int count, const TuningPoint& point = {});

}  // namespace burnish
