// The instructions that multiply narrow numbers and add them up in one go. They come on top of an
// instruction set, and not with every CPU that has it.
#pragma once

#include "base/cpu.h"

namespace burnish {

// VNNI, or Arm's SDOT: four products of bytes in each 32-bit lane.
bool has_byte_dot(Isa isa);
// AVX512-BF16, or Arm's BFDOT: two products of bfloat16s in each lane.
bool has_bf16_dot(Isa isa);

}  // namespace burnish
