// LSTM and RNN. Their second bottom can start a new sequence at any step, which the graph's own
// recurrent operators cannot, so they become loops. The first bottom is [step, stream, ...].
#include <utility>

#include "base/error.h"
#include "formats/caffe/layers.h"
#include "ops/infer.h"

namespace burnish::caffe {
namespace {

// From the gates' inputs, and the states with those of new sequences cleared, to the next states.
using Cell = Tops (*)(const Expr& gates, const Tops& states, int64_t width);

Tops lstm_cell(const Expr& gates, const Tops& states, int64_t width) {
  const auto gate = [&](int64_t index) {
    return gates.slice(1, index * width, (index + 1) * width);
  };
  const Expr cell = gate(1)("Sigmoid") * states[1] + gate(0)("Sigmoid") * gate(3)("Tanh");
  return {gate(2)("Sigmoid") * cell("Tanh"), cell};
}

Tops rnn_cell(const Expr& gates, const Tops& /*states*/, int64_t /*width*/) {
  return {gates("Tanh")};
}

struct Recurrence {
  Cell cell;
  int64_t gates;
  size_t states;
};

Expr times_blob(Call& call, std::string_view role, const Expr& x, int first_axis, int64_t outputs) {
  const int64_t inputs = fixed_count(x, first_axis, x.rank());
  const Expr weights = call.learned(role, {outputs, inputs});
  return reshape_axes(x, first_axis, x.rank(), {inputs})("MatMul", {weights.transpose({1, 0})});
}

// Takes (step, true, states..., all steps' gate inputs, all steps' flags).
Graph make_body(const Call& call, const Recurrence& kind, const Tops& inputs,
                const Tensor& weights) {
  Graph body;
  Node head = {.origins = {{call.layer.name, call.layer.type}}};
  head.inputs = {body.add_input("step", {DType::kInt64, Dims()}),
                 body.add_input("go", {DType::kBool, Dims()})};
  for (const Expr& input : inputs) {
    head.inputs.push_back(body.add_input(cat("input_{}", head.inputs.size()), input.type()));
  }
  Emitter emit(body, head);
  const Expr step = emit.input(0);
  const Expr goes_on = emit.input(3 + kind.states).gather(step).unsqueeze({1});
  Tops states;
  while (states.size() < kind.states) states.push_back(emit.input(2 + states.size()) * goes_on);
  const Expr gates = states[0](
      "Gemm", {emit.tensor("recurrent", weights), emit.input(2 + kind.states).gather(step)},
      {{"transB", int64_t{1}}});
  states = kind.cell(gates, states, weights.shape()[1]);
  states.push_back(states[0]);
  body.outputs.push_back({"go", head.inputs[1]});
  for (const Expr& state : states)
    body.outputs.push_back({cat("output_{}", body.outputs.size()), state});
  return body;
}

// Gives all steps' hidden states, and then the last states if they are exposed.
Tops unroll(Call& call, const Recurrence& kind) {
  const Expr x = call.bottom(0);
  const int64_t width = call.count("num_output");
  const bool is_exposed = call.flag("expose_hidden", false);
  const size_t bottoms = call.layer.bottoms.size();
  const size_t plain = bottoms - (is_exposed ? kind.states : 0);
  if (plain != 2 && plain != 3)
    fail("{} bottoms do not suit expose_hidden: {}", bottoms, is_exposed);
  if (x.rank() < 2 || call.bottom(1).rank() != 2) {
    fail("the bottoms are {} and {}, but must start with steps and streams", x.dims(),
         call.bottom(1).dims());
  }
  if (x.dim(0) != call.bottom(1).dim(0) || x.dim(1) != call.bottom(1).dim(1)) {
    fail("the flags {} do not match the steps and streams of {}", call.bottom(1).dims(), x.dims());
  }

  Expr gates = times_blob(call, "weights", x, 2, kind.gates * width);
  gates = gates + call.learned("bias", {kind.gates * width});
  if (plain == 3) gates = gates + times_blob(call, "static", call.bottom(2), 1, kind.gates * width);
  Tops inputs;
  for (size_t i = 0; i < kind.states; ++i) {
    inputs.push_back(is_exposed ? call.bottom(plain + i).squeeze({0})
                                : x.like(0)("Expand", {concat({x.size(1), x.ints({width})})}));
  }
  inputs.insert(inputs.end(), {gates, call.bottom(1)});
  if (!is_exposed) {
    call.warn(
        "starts each run from a zero state, whereas Caffe goes on from the last run where "
        "the first step's flag is 1; use expose_hidden to carry the state");
  }

  Node loop = {.op = "Loop",
               .inputs = {x.shape().at(0), call.emit.scalar("go", DType::kBool, 1)},
               .attributes = {{"carried", static_cast<int64_t>(kind.states)}}};
  loop.inputs.insert(loop.inputs.end(), inputs.begin(), inputs.end());
  loop.bodies.push_back(make_body(call, kind, inputs, call.take_blob({kind.gates * width, width})));
  loop.origins = {{call.layer.name, call.layer.type}};
  while (loop.outputs.size() <= kind.states) loop.outputs.push_back(call.graph.add_value("state"));
  infer_node(call.graph, loop);
  const std::vector<ValueId> results = call.graph.nodes.emplace_back(std::move(loop)).outputs;
  // A loop does not promise how many items it stacks.
  Tops tops = {Expr(call.emit, results.back()).reshape(concat({x.shape(0, 2), x.ints({width})}))};
  for (size_t i = 0; is_exposed && i < kind.states; ++i) {
    tops.push_back(Expr(call.emit, results[i]).unsqueeze({0}));
  }
  return tops;
}

Tops lstm(Call& call) { return unroll(call, {lstm_cell, 4, 2}); }

Tops rnn(Call& call) {
  Tops tops = unroll(call, {rnn_cell, 1, 1});
  const int64_t width = call.count("num_output");
  const Expr output = times_blob(call, "output", tops[0], 2, width);
  tops[0] = (output + call.learned("output_bias", {width}))("Tanh");
  return tops;
}

constexpr LayerKind kRecurrentLayers[] = {
    {"LSTM", lstm, "recurrent_param", "num_output expose_hidden debug_info", {2, 5}},
    {"RNN", rnn, "recurrent_param", "num_output expose_hidden debug_info", {2, 4}},
};

}  // namespace

std::span<const LayerKind> recurrent_layers() { return kRecurrentLayers; }

}  // namespace burnish::caffe
