// Which int8 weights can be multiplied at full speed without VNNI. The fast way there adds four
// products in 16 bits: those of channels 0, 1, 4 and 5, or of 2, 3, 6 and 7, in each run of eight.
// No input can make such a sum overflow if the four weights' positive parts add up to at most 128,
// and their negative parts too. Other weights take a slower way, which is as exact.
//
// Both functions take one output channel's weights, with `channels` inputs for each tap in turn.
#pragma once

#include <cstdint>
#include <span>

namespace burnish {

constexpr int64_t kByteRun = 8;

// The finest scale at which the weights, once rounded, get the CPU's fastest product. Positive.
float byte_scale(std::span<const float> weights, int64_t channels, bool has_byte_dot);

bool sums_fit_16_bits(std::span<const int16_t> weights, int64_t channels);

}  // namespace burnish
