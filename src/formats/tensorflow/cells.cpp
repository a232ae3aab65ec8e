// TF1's fused recurrent cells. A single step is spelled out, which lets fuse_recurrent_loops() find
// it like any other.
#include "formats/tensorflow/call.h"
#include "ops/infer.h"

namespace burnish::tensorflow {
namespace {

enum LstmInput : uint8_t {
  kX,
  kCell,
  kHidden,
  kWeights,
  kPeepInput,
  kPeepForget,
  kPeepOutput,
  kBias
};

// The gates i, cs, f, o, ci, co and h. `in` has the inputs in the order of LstmInput.
std::vector<Expr> lstm_step(Call& call, const std::vector<Expr>& in) {
  const bool is_v2 = call.node.op == "BlockLSTMV2";
  const Expr sums = concat({in[kX], in[kHidden]}, 1)("MatMul", {in[kWeights]}) + in[kBias];
  std::vector<Expr> gates = call.several("Split", {sums}, 4, {{"axis", int64_t{1}}});
  if (is_v2) std::swap(gates[1], gates[2]);
  const auto gate = [&](const Expr& sum, const Expr& cell, LstmInput peephole) {
    return (call.node.flag("use_peephole") ? sum + cell * in[peephole] : sum)("Sigmoid");
  };
  const Expr input = gate(gates[0], in[kCell], kPeepInput);
  const Expr forget =
      gate(gates[2] + call.node.real("forget_bias", is_v2 ? 0 : 1), in[kCell], kPeepForget);
  const Expr candidate = gates[1]("Tanh");
  Expr cell = candidate * input + in[kCell] * forget;
  if (const float limit = call.node.real("cell_clip", is_v2 ? 0 : 3); limit > 0) {
    cell = cell("Clip", {cell.like(-limit), cell.like(limit)});
  }
  const Expr output = gate(gates[3], cell, kPeepOutput);
  const Expr squashed = cell("Tanh");
  return {input, cell, forget, output, candidate, squashed, squashed * output};
}

Items lstm_cell(Call& call) {
  std::vector<Expr> in;
  for (size_t i = kX; i <= kBias; ++i) in.push_back(call[i]);
  const std::vector<Expr> gates = lstm_step(call, in);
  return {gates.begin(), gates.end()};
}

// Input 0 is the number of steps to take. The results are zero from there on.
Items lstm_block(Call& call) {
  Graph body;
  Call inside(body, call.node, {});
  const Expr step = inside.value(body.add_input("iteration", {DType::kInt64, Dims()}));
  Node loop = {"Loop",
               {call[0], call.scalar(DType::kBool, 1)},
               {},
               {{"carried", int64_t{2}}},
               {call.origin}};
  body.outputs = {{"go", body.add_input("go", {DType::kBool, Dims(), Dims{1}})}};
  std::vector<Expr> in(kBias + 1, step);
  for (const size_t i :
       {kCell, kHidden, kX, kWeights, kPeepInput, kPeepForget, kPeepOutput, kBias}) {
    const Value given = call.graph[call[i + 1]];
    const bool is_shared = given.constant && i != kCell && i != kHidden;
    in[i] = inside.value(is_shared ? body.add_constant(given.name, *given.constant)
                                   : body.add_input(cat("input_{}", i), given.type));
    if (!is_shared) loop.inputs.push_back(call[i + 1]);
  }
  in[kX] = in[kX].gather(step);
  std::vector<Expr> results = lstm_step(inside, in);
  results.insert(results.begin(), {results[1], results.back()});
  for (const Expr& result : results) {
    body.outputs.push_back({cat("result_{}", body.outputs.size()), result});
    loop.outputs.push_back(call.graph.add_value(call.origin.node));
  }
  loop.bodies.push_back(std::move(body));
  infer_node(call.graph, loop);
  const std::vector<ValueId> stacks(loop.outputs.begin() + 2, loop.outputs.end());
  call.graph.nodes.push_back(std::move(loop));

  const Expr pads = concat({call.vector({0}), call[1].shape(0, 1) - call[0]});
  Items padded;
  for (const ValueId stack : stacks) {
    padded.emplace_back(call.value(stack)("Pad", {pads, kNoValue, call.vector({0})}));
  }
  return padded;
}

Items gru_cell(Call& call) {
  const Expr x = call[0];
  const Expr hidden = call[1];
  const Expr sums = concat({x, hidden}, 1)("MatMul", {call[2]}) + call[4];
  const std::vector<Expr> gates =
      call.several("Split", {sums("Sigmoid")}, 2, {{"axis", int64_t{1}}});
  const Expr& reset = gates[0];
  const Expr& update = gates[1];
  const Expr candidate = (concat({x, reset * hidden}, 1)("MatMul", {call[3]}) + call[5])("Tanh");
  return {reset, update, candidate, update * hidden + (1 - update) * candidate};
}

constexpr Operator kCellOperators[] = {
    {"BlockLSTM", lstm_block},
    {"BlockLSTMV2", lstm_block},
    {"GRUBlockCell", gru_cell},
    {"LSTMBlockCell", lstm_cell},
};

}  // namespace

std::span<const Operator> cell_operators() { return kCellOperators; }

}  // namespace burnish::tensorflow
