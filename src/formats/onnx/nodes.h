// One NodeProto's way into the graph.
#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "formats/onnx/operators.h"
#include "formats/onnx/proto.h"
#include "formats/onnx/tensors.h"

namespace burnish::onnx {

// Such as "Conv", or "com.microsoft.Attention" outside the standard domain.
std::string qualified_op(const NodeProto& proto);
bool is_constant(const NodeProto& proto);
bool is_known(const NodeProto& proto);

Tensor constant_value(const NodeProto& proto, TensorReader& tensors);

// All that can be done for a known operator without its inputs. `needed` holds the names that the
// model's outputs depend on; null means every name.
PendingNode screen_node(const NodeProto& proto, int64_t opset,
                        const std::unordered_set<std::string_view>* needed, TensorReader& tensors);

// Upgrades a screened node that has its inputs, and appends it. Returns the typed outputs, which
// may be fewer than the proto's.
std::vector<ValueId> append_screened(Graph& graph, const NodeProto& proto, PendingNode node);

}  // namespace burnish::onnx
