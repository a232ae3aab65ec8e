// The standard Attention operator, spelled with ScaledAttention: any mask, causal or not, with
// shared key heads or not, in three or four dimensions. The cache and the soft cap are unsupported.
#pragma once

#include "formats/onnx/operators.h"

namespace burnish::onnx {

void screen_attention(PendingNode& node);
void upgrade_attention(PendingNode& node, Emitter& emit);

}  // namespace burnish::onnx
