#include "ops/op.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "ops/custom.h"
#include "ops/families.h"
#include "ops/lowered.h"

namespace burnish {
namespace {

std::vector<const Op*> sorted_ops() {
  std::vector<const Op*> ops;
  for (const auto family :
       {arithmetic_ops, bit_ops,      channel_norm_ops, control_ops,          conv_ops,
        fourier_ops,    gather_ops,   generator_ops,    linear_attention_ops, logic_ops,
        lowered_ops,    matmul_ops,   movement_ops,     normalization_ops,    pad_ops,
        pool_ops,       quantize_ops, random_ops,       recurrent_ops,        reduce_ops,
        resize_ops,     sampling_ops, selection_ops,    sequence_ops,         suppression_ops,
        unary_ops,      view_ops}) {
    for (const Op& op : family()) ops.push_back(&op);
  }
  std::ranges::sort(ops, {}, &Op::name);
  return ops;
}

}  // namespace

std::span<const Op* const> all_ops() {
  static const std::vector<const Op*> ops = sorted_ops();
  return ops;
}

const Op* find_op(std::string_view name) {
  const auto ops = all_ops();
  const auto found = std::ranges::lower_bound(ops, name, {}, &Op::name);
  return found != ops.end() && (*found)->name == name ? *found : find_custom_op(name);
}

const Op& op_of(const Node& node) {
  const Op* op = find_op(node.op);
  if (!op) unsupported("the operator {} is not supported", node.op);
  return *op;
}

}  // namespace burnish
