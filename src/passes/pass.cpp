#include "passes/pass.h"

#include "passes/passes.h"

namespace burnish {

std::span<const Pass> all_passes() {
  static constexpr Pass kPasses[] = {
      // First the clutter that would hide patterns. Known sizes make constants, and constants
      // reveal the nodes that do nothing.
      {"strip_unused_nodes", "removes nodes that no output needs", strip_unused_nodes},
      {"unpack_sequences", "turns sequences of known items into tensors", unpack_sequences},
      {"fold_shape_arithmetic", "works out sizes ahead of time", fold_shape_arithmetic},
      {"inline_branches", "replaces an If that always goes one way", inline_branches},
      {"fold_constants", "computes ahead of time what needs no input", fold_constants},
      {"strip_identity_nodes", "removes nodes that change nothing", strip_identity_nodes},
      {"merge_common_subexpressions", "computes equal values once", merge_common_subexpressions},
      // Then the patterns, while their scales and Transposes are where the exporter put them.
      {"scale_integer_products", "moves scales into the integer products before them",
       scale_integer_products},
      {"carry_scales", "lets quantized products see through pools and views", carry_scales},
      {"fuse_layer_norm", "recognises layer norms written as arithmetic", fuse_layer_norm},
      {"fuse_gelu", "recognises GELU written with erf or tanh", fuse_gelu},
      {"fuse_silu", "recognises SiLU written with a sigmoid", fuse_silu},
      {"fuse_hard_swish", "recognises hard swish written as arithmetic", fuse_hard_swish},
      {"fuse_attention", "recognises scaled dot-product attention", fuse_attention},
      {"fuse_bidirectional", "joins forward and backward recurrent layers", fuse_bidirectional},
      {"merge_suppressions", "runs the non-maximum suppression of all classes in parallel",
       merge_suppressions},
      // Last, what the patterns left or added.
      {"batch_conversions", "converts joined items once instead of one by one", batch_conversions},
      {"broadcast_masks", "selects with a mask without repeating it first", broadcast_masks},
      {"cancel_transposes", "merges transposes and drops those that cancel", cancel_transposes},
      {"fold_padding", "folds padding into convolutions and pools", fold_padding},
      {"fold_batch_norm", "folds batch norms and scales into the weights before them",
       fold_batch_norm},
  };
  return kPasses;
}

}  // namespace burnish
