#include "kernels/tactics.h"

namespace burnish {

std::span<const Tactic* const> all_tactics() {
  static constexpr const Tactic* kTactics[] = {
      &kDense,         &kMatMul,       &kAttention,     &kThinConv,
      &kDepthwiseConv, &kWinogradConv, &kJoinedConv,    &kDirectConv,
      &kGatedConv,     &kConvBlock,    &kAffine,        &kActivation,
      &kUnary,         &kBinary,       &kTyped,         &kCopy,
      &kGather,        &kSoftmax,      &kLayerNorm,     &kReduce,
      &kPool,          &kTopK,         &kRecurrent,     &kGroupNorm,
      &kNarrow,        &kResize,       &kGridSample,    &kRoiAlign,
      &kScatter,       &kTriangle,     &kArgExtreme,    &kNarrowDepthwise,
      &kNarrowProduct, &kRequantize,   &kGatedQuantize, &kLocalResponse,
  };
  return kTactics;
}

}  // namespace burnish
