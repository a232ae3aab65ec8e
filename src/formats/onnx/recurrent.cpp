// LSTM, GRU and RNN, which the graph takes with the steps first.
#include "ops/recurrent.h"

#include "formats/expression.h"
#include "formats/onnx/families.h"
#include "ops/rules.h"

namespace burnish::onnx {
namespace {

void upgrade_recurrent(PendingNode& node, Emitter& emit) {
  const bool batch_first = read_flag(node.attributes, "layout");
  node.attributes.erase("layout");
  node.attributes.erase("output_sequence");
  if (!batch_first) return;
  for (const size_t index : {Recurrence::kX, Recurrence::kInitialH, Recurrence::kInitialC}) {
    if (node.has_input(index)) node.inputs[index] = emit.input(index).transpose({1, 0, 2});
  }
  for (const ValueId output :
       emit.several(node.op, node.inputs, node.outputs.size(), node.attributes)) {
    const Ints perm = node.results.empty() ? Ints{2, 0, 1, 3} : Ints{1, 0, 2};
    node.results.push_back(Expr(emit, output).transpose(perm));
  }
}

constexpr Operator kRecurrentOperators[] = {
    {"GRU",
     "activation_alpha activation_beta activations clip direction hidden_size layout "
     "linear_before_reset output_sequence",
     upgrade_recurrent},
    {"LSTM",
     "activation_alpha activation_beta activations clip direction hidden_size input_forget layout "
     "output_sequence",
     upgrade_recurrent},
    {"RNN",
     "activation_alpha activation_beta activations clip direction hidden_size layout "
     "output_sequence",
     upgrade_recurrent},
};

}  // namespace

std::span<const Operator> recurrent_operators() { return kRecurrentOperators; }

}  // namespace burnish::onnx
