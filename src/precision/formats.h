#pragma once

#include "base/dot_products.h"

namespace burnish {

// The narrow products that the target computes in hardware.
struct NumberFormats {
  bool byte_dot = false;
  bool bf16_dot = false;

  // Arm's slower way to multiply bytes also takes any weights, so it counts as a dot product.
  static NumberFormats of(Isa isa) {
    return {has_byte_dot(isa) || isa == Isa::kNeon, has_bf16_dot(isa)};
  }
};

}  // namespace burnish
