// Every tactic, for the registry to list.
#pragma once

#include "kernels/tactic.h"

namespace burnish {

// Tactic::prepare, for a kernel that is constructed from the same arguments.
template <class K>
std::unique_ptr<Kernel> make_kernel(const Site& site, const Params& packing) {
  return std::make_unique<K>(site, packing);
}

// Bound by arithmetic.
extern const Tactic kDense;
extern const Tactic kMatMul;
extern const Tactic kAttention;
extern const Tactic kThinConv;
extern const Tactic kDepthwiseConv;
extern const Tactic kWinogradConv;
extern const Tactic kJoinedConv;
extern const Tactic kDirectConv;
extern const Tactic kGatedConv;
extern const Tactic kConvBlock;
extern const Tactic kNarrowProduct;
extern const Tactic kNarrowDepthwise;
extern const Tactic kRecurrent;

// Bound by memory.
extern const Tactic kAffine;
extern const Tactic kActivation;
extern const Tactic kUnary;
extern const Tactic kBinary;
extern const Tactic kTyped;
extern const Tactic kCopy;
extern const Tactic kTriangle;
extern const Tactic kGather;
extern const Tactic kScatter;
extern const Tactic kSoftmax;
extern const Tactic kLayerNorm;
extern const Tactic kGroupNorm;
extern const Tactic kLocalResponse;
extern const Tactic kNarrow;
extern const Tactic kRequantize;
extern const Tactic kGatedQuantize;
extern const Tactic kResize;
extern const Tactic kGridSample;
extern const Tactic kRoiAlign;
extern const Tactic kReduce;
extern const Tactic kPool;
extern const Tactic kTopK;
extern const Tactic kArgExtreme;

}  // namespace burnish
