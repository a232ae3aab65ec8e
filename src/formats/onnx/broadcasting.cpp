// The operators that broadcast in a way of their own before opset 7.
#include <numeric>

#include "base/error.h"
#include "formats/expression.h"
#include "formats/onnx/families.h"
#include "ops/axes.h"

namespace burnish::onnx {
namespace {

// The second input's axes used to match those of the first from `axis` on, and not the last ones.
void align_second_input(PendingNode& node, Emitter& emit, int64_t axis) {
  const Expr second = emit.input(1);
  const int rank = emit.input(0).rank();
  const int following = rank - normalize_axis(axis, rank) - second.rank();
  if (following < 0) fail("input 1 has too many axes to start at axis {}", axis);
  Ints axes(following);
  std::iota(axes.begin(), axes.end(), second.rank());
  node.inputs[1] = second.unsqueeze(axes);
}

void upgrade_binary(PendingNode& node, Emitter& emit) {
  if (node.attributes.empty()) return;
  if (node.opset >= 7) unsupported("the attribute '{}'", node.attributes.begin()->first);
  if (node.attributes.get<int64_t>("broadcast", 0) != 0 && node.attributes.has("axis")) {
    align_second_input(node, emit, node.attributes.get<int64_t>("axis"));
  }
  node.attributes = {};
}

// A vector held one slope for each channel.
void upgrade_prelu(PendingNode& node, Emitter& emit) {
  if (node.opset < 7 && emit.input(0).rank() > 2 && emit.input(1).rank() == 1) {
    align_second_input(node, emit, 1);
  }
}

constexpr Operator binary(std::string_view name) {
  return {name, "axis broadcast", upgrade_binary};
}

constexpr Operator kBroadcastingOperators[] = {
    binary("Add"),     binary("And"),  binary("Div"), binary("Equal"),
    binary("Greater"), binary("Less"), binary("Mul"), binary("Or"),
    binary("Pow"),     binary("Sub"),  binary("Xor"), {"PRelu", "", upgrade_prelu},
};

}  // namespace

std::span<const Operator> broadcasting_operators() { return kBroadcastingOperators; }

}  // namespace burnish::onnx
