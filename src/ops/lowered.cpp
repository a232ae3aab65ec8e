#include "ops/lowered.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <string>
#include <utility>

#include "base/error.h"
#include "ir/elements.h"
#include "ops/evaluate.h"
#include "ops/infer.h"

namespace burnish {
namespace {

// In the order of Activation::Kind. All but the ends are also the names of operators.
constexpr std::string_view kActivationNames[] = {"",          "Clip",    "LeakyRelu", "HardSigmoid",
                                                 "HardSwish", "Sigmoid", "Silu",      "Tanh",
                                                 "Gelu",      "GeluTanh"};

Activation::Kind activation_kind(std::string_view name) {
  const auto* found = std::ranges::find(kActivationNames, name);
  return found == std::end(kActivationNames)
             ? Activation::kNone
             : static_cast<Activation::Kind>(found - std::begin(kActivationNames));
}

std::optional<Activation> clip_of(const Graph& graph, const Node& node) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  if (node.op == "Relu") return Activation{Activation::kClip, 0, kInfinity};
  float bounds[] = {-kInfinity, kInfinity};
  for (const int side : {0, 1}) {
    if (!node.has_input(side + 1)) continue;
    const Tensor* bound = graph.constant(node.input(side + 1));
    if (!bound || bound->size() != 1) return std::nullopt;
    bounds[side] = static_cast<float>(to_doubles(*bound)[0]);
  }
  if (!(bounds[0] <= bounds[1])) return std::nullopt;
  return Activation{Activation::kClip, bounds[0], bounds[1]};
}

// The lowered operators' rules and evaluations are both short programs over standard operators.
// These two overloads let each program be written once, for types and for tensors.
Type compose(std::string op, const std::vector<Type>& inputs, Attributes attributes = {}) {
  const Node node = {
      std::move(op), std::vector<ValueId>(inputs.size()), {0}, std::move(attributes)};
  std::vector<const Type*> types;
  types.reserve(inputs.size());
  for (const Type& type : inputs) types.push_back(&type);
  return infer_outputs(node, types, std::vector<const Tensor*>(inputs.size()))[0];
}

Tensor compose(std::string op, const std::vector<Tensor>& inputs, Attributes attributes = {}) {
  return evaluate(std::move(op), inputs, std::move(attributes));
}

template <class T>
T transposed(const T& x, const Ints& perm) {
  return compose("Transpose", std::vector{x}, {{"perm", perm}});
}

Type finish(const Inference& in, Type sum) {
  if (in.has(3) && in[3].static_shape() && sum.static_shape()) {
    BURNISH_CHECK(in[3].shape == sum.shape);
  }
  return sum;
}

Tensor finish(const Evaluation& in, Tensor sum) {
  if (in.has(3)) sum = evaluate("Add", {sum, in[3]});
  const auto [kind, alpha, beta] = Activation::read(in.attributes());
  if (kind == Activation::kNone) return sum;
  if (kind == Activation::kGeluTanh) return evaluate("Gelu", {sum}, {{"approximate", "tanh"}});
  if (kind == Activation::kClip) {
    return evaluate("Clip",
                    {sum, scalar_tensor(sum.dtype(), alpha), scalar_tensor(sum.dtype(), beta)});
  }
  return evaluate(std::string(kActivationNames[kind]), {sum}, {{"alpha", alpha}, {"beta", beta}});
}

constexpr auto kConv = [](const auto& in) {
  const int rank = in[1].rank();
  std::vector operands = {transposed(in[0], to_channels_first(rank)), in[1]};
  if (in.has(2)) operands.push_back(in[2]);
  return finish(in, transposed(compose("Conv", operands, in.attributes()), to_channels_last(rank)));
};

constexpr auto kDense = [](const auto& in) {
  const bool flipped = in.attributes().template get<int64_t>("transposed", 0);
  auto sum = compose("MatMul", std::vector{in[0], flipped ? transposed(in[1], {1, 0}) : in[1]});
  return finish(in, in.has(2) ? compose("Add", std::vector{sum, in[2]}) : sum);
};

constexpr auto kPool = [](const auto& in) {
  const int rank = in[0].rank();
  const std::string standard = in.node.op.substr(in.node.op.find('.') + 1);
  const auto x = transposed(in[0], to_channels_first(rank));
  return transposed(compose(standard, std::vector{x}, in.attributes()), to_channels_last(rank));
};

constexpr auto kAttention = [](const auto& in) {
  const auto operand = [&](size_t index, std::string_view perm) {
    return transposed(in[index], in.attributes().template get<Ints>(perm));
  };
  std::vector operands = {operand(0, "q_perm"), operand(1, "k_perm"), operand(2, "v_perm")};
  if (in.has(3)) operands.push_back(in[3]);
  return transposed(compose("ScaledAttention", operands, in.attributes()), {0, 2, 1, 3});
};

template <const auto& kProgram>
constexpr Op lowered(std::string_view name, Arity inputs, double (*flops)(const Inference&)) {
  return {.name = name,
          .inputs = inputs,
          .infer = [](const Inference& in) { in.outputs[0] = kProgram(in); },
          .evaluate = [](const Evaluation& in) { convert(kProgram(in), in.outputs[0]); },
          .flops = flops};
}

double elements(const Type& type) { return element_count(type.static_shape().value()); }

// Each output position meets every weight once.
double weighted_flops(const Inference& in) {
  const Type& output = in.outputs[0];
  return 2 * elements(output) * elements(in[1]) /
         std::max<int64_t>(1, output.shape->back().value());
}

double attention_flops(const Inference& in) {
  const double queries = (*in.outputs[0].shape)[1].value();
  return 2 * queries * (elements(in[1]) + elements(in[2]));
}

constexpr Op kOps[] = {
    lowered<kConv>("cpu.Conv", {2, 4}, weighted_flops),
    lowered<kDense>("cpu.Dense", {2, 4}, weighted_flops),
    lowered<kPool>("cpu.MaxPool", {1, 1}, nullptr),
    lowered<kPool>("cpu.AveragePool", {1, 1}, nullptr),
    lowered<kAttention>("cpu.Attention", {3, 4}, attention_flops),
};

}  // namespace

std::span<const Op> lowered_ops() { return kOps; }

std::optional<Activation> Activation::of(const Graph& graph, const Node& node) {
  if (node.op == "Relu" || node.op == "Clip") return clip_of(graph, node);
  const Attributes& attributes = node.attributes;
  const Kind kind = activation_kind(node.op);
  if (kind == kNone) return std::nullopt;
  if (kind == kLeakyRelu) return Activation{kind, attributes.get<float>("alpha", 0.01F)};
  if (kind == kHardSigmoid) {
    return Activation{kind, attributes.get<float>("alpha", 0.2F),
                      attributes.get<float>("beta", 0.5F)};
  }
  const bool tanh = kind == kGelu && attributes.get<std::string>("approximate", "none") == "tanh";
  return Activation{tanh ? kGeluTanh : kind};
}

Activation Activation::read(const Attributes& attributes) {
  return {activation_kind(attributes.get<std::string>("activation", "")),
          attributes.get<float>("activation_alpha", 0),
          attributes.get<float>("activation_beta", 0)};
}

void Activation::write(Attributes& attributes) const {
  if (kind != kNone) attributes.set("activation", std::string(kActivationNames[kind]));
  if (alpha != 0) attributes.set("activation_alpha", alpha);
  if (beta != 0) attributes.set("activation_beta", beta);
}

Ints to_channels_last(int rank) {
  Ints perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
  return perm;
}

Ints to_channels_first(int rank) {
  Ints perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
  return perm;
}

}  // namespace burnish
