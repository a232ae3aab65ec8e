// The passes, each in the file of its name. Callers reach them through all_passes().
#pragma once

#include "ir/graph.h"

namespace burnish {

int strip_unused_nodes(Graph& graph);
int unpack_sequences(Graph& graph);
int fold_shape_arithmetic(Graph& graph);
int inline_branches(Graph& graph);
int fold_constants(Graph& graph);
int strip_identity_nodes(Graph& graph);
int merge_common_subexpressions(Graph& graph);
int scale_integer_products(Graph& graph);
int carry_scales(Graph& graph);
int fuse_layer_norm(Graph& graph);
int fuse_gelu(Graph& graph);
int fuse_silu(Graph& graph);
int fuse_hard_swish(Graph& graph);
int fuse_attention(Graph& graph);
int fuse_bidirectional(Graph& graph);
int merge_suppressions(Graph& graph);
int batch_conversions(Graph& graph);
int broadcast_masks(Graph& graph);
int cancel_transposes(Graph& graph);
int fold_padding(Graph& graph);
int fold_batch_norm(Graph& graph);

}  // namespace burnish
