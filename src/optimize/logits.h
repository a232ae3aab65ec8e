// A stricter look at a classifier's scores. Only their differences decide anything, yet they often
// share an offset many times their spread: GPT-2's lie around -100. Beside that offset, an error
// that changes every answer is a small relative distance.
#pragma once

#include <span>
#include <vector>

#include "optimize/samples.h"

namespace burnish {

// The outputs that a dense layer gives directly, with a score for each of many classes. Those that
// follow a discrete choice are left out, since their rows may rightly differ.
std::vector<size_t> find_logits(const Graph& graph);

// The relative L2 distance once each vector along the last axis has lost its mean: the largest over
// those `outputs` and over the samples. What is not finite is for the oracle to judge.
double centred_error(std::span<const size_t> outputs, std::span<const Tensors> results,
                     std::span<const Tensors> answers);

}  // namespace burnish
