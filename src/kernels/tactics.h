// Every tactic, for the registry to list.
#pragma once

#include "kernels/tactic.h"

namespace burnish {

// Bound by memory.
extern const Tactic kActivation;
extern const Tactic kUnary;
extern const Tactic kBinary;
extern const Tactic kTyped;
extern const Tactic kCopy;
extern const Tactic kGather;
extern const Tactic kSoftmax;
extern const Tactic kLayerNorm;
extern const Tactic kReduce;
extern const Tactic kPool;

}  // namespace burnish
