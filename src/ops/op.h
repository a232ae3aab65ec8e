// What Burnish knows about an operator: its shape rule, its cost and a plain evaluation that serves
// as the oracle for everything faster.
//
// Operators have the semantics of ONNX opset 23; importers raise older ones to it. Ours are
//
//   Silu(x)                                 x * sigmoid(x)
//   ScaledAttention(q, k, v, mask?) {scale} softmax(scale * q kᵀ + mask) v, over the last two axes.
//       q is [..., S, D], k is [..., T, D] and v is [..., T, E], with the same leading sizes. The
//       mask has q's type and broadcasts to [..., S, T]. With zero_masked_rows=1, NaN probabilities
//       become 0, so a query whose keys are all masked with -inf gives zeros.
//
// and those of ops/lowered.h, which exist only between lowering and the kernels.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "burnish/tensor.h"
#include "ir/graph.h"

namespace burnish {

// What a shape rule sees. The same rule serves symbolic sizes, when a graph is rewritten, and plain
// numbers, when a plan is made. It must refuse all that evaluation and the kernels could not
// survive, since they check nothing about attributes, types or shapes again.
struct Inference {
  const Node& node;
  // Null where an optional input is left out.
  std::span<const Type* const> inputs;
  // Null unless the input's elements are known.
  std::span<const Tensor* const> constants;
  // To fill in: one for each of node.outputs.
  std::span<Type> outputs;

  const Attributes& attributes() const { return node.attributes; }
  bool has(size_t index) const { return index < inputs.size() && inputs[index]; }
  const Type& operator[](size_t index) const { return *inputs[index]; }
  const Tensor* constant(size_t index) const { return has(index) ? constants[index] : nullptr; }
};

// What an evaluation sees. The outputs already have the types and shapes that the rule gave, and
// undefined elements, unless the operator's sizes come from data.
struct Evaluation {
  const Node& node;
  // Null where an optional input is left out.
  std::span<const Tensor* const> inputs;
  std::span<Tensor> outputs;

  const Attributes& attributes() const { return node.attributes; }
  bool has(size_t index) const { return index < inputs.size() && inputs[index]; }
  const Tensor& operator[](size_t index) const { return *inputs[index]; }
};

struct Arity {
  int min = 1;
  int max = 1;
};

constexpr int kVariadic = 1 << 20;

enum class OpKind : uint8_t {
  kOther,
  // Each output element depends on the same position of the inputs, after broadcasting.
  kElementwise,
  // The output is the first input's elements in the same order: Reshape, Squeeze, Identity.
  kView,
  // The output depends on the first input's shape alone. The rule gives its contents.
  kShapeQuery,
  // The outputs are some of the inputs' elements, moved or repeated: Transpose, Gather, Concat.
  kMovement,
};

struct Op {
  std::string_view name;
  Arity inputs;
  Arity outputs;
  OpKind kind = OpKind::kOther;
  // Bit i is set if the elements of input i decide output shapes or which axes are worked on, as
  // Reshape's second input does. Given numbers for all sizes and constants for these inputs, the
  // rule gives numbers for all output sizes.
  uint32_t shape_inputs = 0;
  void (*infer)(const Inference&) = nullptr;
  void (*evaluate)(const Evaluation&) = nullptr;
  // Floating-point operations, given static types. Null means one for each output element.
  double (*flops)(const Inference&) = nullptr;
  // Whether only evaluation can tell the output sizes, as for NonZero. The rule checks the inputs
  // and gives Dim::unknown() for such sizes. `evaluate` gets blank outputs and assigns a tensor to
  // each, which may be empty. No plan and no tactic is involved, so `evaluate` is what a model
  // runs, and `shape_inputs` is not needed.
  bool sizes_from_data = false;
  // Whether inputs may be sequences. The rule checks which.
  bool takes_sequences = false;
  // The size of Node::bodies.
  int bodies = 0;

  bool is_shape_input(size_t index) const { return index < 32 && (shape_inputs >> index & 1); }
};

// Null if there is no such operator.
const Op* find_op(std::string_view name);
// Throws UnsupportedError if there is none.
const Op& op_of(const Node& node);
std::span<const Op* const> all_ops();

}  // namespace burnish
