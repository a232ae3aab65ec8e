// The end of a fused epilogue.
#pragma once

#include "kernels/simd/activation.h"

namespace burnish {

// An activation, split into the part that is applied in registers and the part that is applied to
// results just stored.
struct Finish {
  Finish() = default;
  Finish(Isa isa, const Activation& activation)
      : activation(activation),
        clips(activation.kind == Activation::kClip),
        afterwards(clips ? nullptr : activate_fn(isa, activation.kind)) {}

  Activation activation;
  bool clips = false;
  ActivateFn afterwards = nullptr;
};

}  // namespace burnish
