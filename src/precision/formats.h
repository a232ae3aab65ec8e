#pragma once

#include "base/dot_products.h"

namespace burnish {

// The narrow products that the target computes in hardware.
struct NumberFormats {
  bool byte_dot = false;
  bool bf16_dot = false;

  static NumberFormats of(Isa isa) { return {has_byte_dot(isa), has_bf16_dot(isa)}; }
};

}  // namespace burnish
