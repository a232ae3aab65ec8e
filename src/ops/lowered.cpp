#include "ops/lowered.h"

#include <algorithm>
#include <array>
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

// Gives `sum` plus input `residual`, if there is one, and then activated.
Type finish(const Inference& in, Type sum, size_t residual, const Attributes& /*attributes*/) {
  if (in.has(residual) && in[residual].static_shape() && sum.static_shape()) {
    BURNISH_CHECK(in[residual].shape == sum.shape);
  }
  return sum;
}

Tensor finish(const Evaluation& in, Tensor sum, size_t residual, const Attributes& attributes) {
  if (in.has(residual)) sum = evaluate("Add", {sum, in[residual]});
  const auto [kind, alpha, beta] = Activation::read(attributes);
  if (kind == Activation::kNone) return sum;
  if (kind == Activation::kGeluTanh) return evaluate("Gelu", {sum}, {{"approximate", "tanh"}});
  if (kind == Activation::kClip) {
    return evaluate("Clip",
                    {sum, scalar_tensor(sum.dtype(), alpha), scalar_tensor(sum.dtype(), beta)});
  }
  return evaluate(std::string(kActivationNames[kind]), {sum}, {{"alpha", alpha}, {"beta", beta}});
}

// `weights` is the index of that input, which the bias follows.
template <class In, class T>
T convolve(const In& in, const T& x, size_t weights, size_t residual,
           const Attributes& attributes) {
  const int rank = in[weights].rank();
  std::vector operands = {transposed(x, to_channels_first(rank)), in[weights]};
  if (in.has(weights + 1)) operands.push_back(in[weights + 1]);
  const T sum = transposed(compose("Conv", operands, attributes), to_channels_last(rank));
  return finish(in, sum, residual, attributes);
}

constexpr auto kConv = [](const auto& in) { return convolve(in, in[0], 1, 3, in.attributes()); };

constexpr auto kGatedConv = [](const auto& in) {
  return convolve(in, compose("Mul", std::vector{in[0], in[4]}), 1, 3, in.attributes());
};

constexpr auto kBlock = [](const auto& in) {
  auto x = in[0];
  for (const BlockStage& stage : {kExpand, kDepthwise, kProject}) {
    const size_t residual = stage.weights == kProject.weights ? kBlockResidual : in.inputs.size();
    if (in.has(stage.weights))
      x = convolve(in, x, stage.weights, residual, stage.read(in.attributes()));
  }
  return x;
};

constexpr auto kDense = [](const auto& in) {
  const bool flipped = in.attributes().template get<int64_t>("transposed", 0);
  auto sum = compose("MatMul", std::vector{in[0], flipped ? transposed(in[1], {1, 0}) : in[1]});
  return finish(in, in.has(2) ? compose("Add", std::vector{sum, in[2]}) : sum, 3, in.attributes());
};

// The standard operator of the same name, with its first input and its output channels-last.
constexpr auto kChannelsLast = [](const auto& in) {
  const int rank = in[0].rank();
  const std::string standard = in.node.op.substr(in.node.op.find('.') + 1);
  std::vector operands = {transposed(in[0], to_channels_first(rank))};
  for (size_t i = 1; i < in.inputs.size(); ++i) operands.push_back(in[i]);
  return transposed(compose(standard, operands, in.attributes()), to_channels_last(rank));
};

constexpr auto kAffine = [](const auto& in) {
  std::vector parts = {in[2]};
  for (size_t i = 3; in.has(i); ++i) parts.push_back(in[i]);
  const auto scaled = compose("Mul", std::vector{compose("Concat", parts, {{"axis", -1}}), in[0]});
  return finish(in, compose("Add", std::vector{scaled, in[1]}), in.inputs.size(), in.attributes());
};

// `op` of x and of the scale and the zero point at `index`.
template <class In, class T>
T scaled(const char* op, const In& in, const T& x, size_t index, int64_t axis = 0) {
  std::vector operands = {x, in[index]};
  if (in.has(index + 1)) operands.push_back(in[index + 1]);
  return compose(op, operands, {{"axis", axis}});
}

template <class T>
T cast(const T& x, int64_t dtype) {
  return compose("Cast", std::vector{x}, {{"to", dtype}});
}

// A float program, between the conversions that the narrow operator's other inputs ask for.
template <const auto& kProgram>
constexpr auto kNarrowed = [](const auto& in) {
  using T = std::remove_cvref_t<decltype(in[0])>;
  constexpr auto kFloat = static_cast<int64_t>(DType::kFloat32);
  const Attributes& attributes = in.attributes();
  const bool by_columns =
      in.node.op == "cpu.NarrowDense" && !attributes.get<int64_t>("transposed", 0);
  const size_t scales[] = {kInputScale, kWeightScale, kRowFactors + 1, kResidualScale};
  std::array<T, std::size(scales)> floats;
  std::array<const T*, std::size(scales)> inputs = {};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!in.has(i)) continue;
    floats[i] = in.has(scales[i]) ? scaled("DequantizeLinear", in, in[i], scales[i], by_columns)
                                  : cast(in[i], kFloat);
    inputs[i] = &floats[i];
  }
  if (in.has(kRowFactors)) floats[0] = compose("Mul", std::vector{floats[0], in[kRowFactors]});
  if (attributes.has("rounds_rows")) floats[0] = compose("RoundToBytes", std::vector{floats[0]});
  auto wide = in;
  wide.inputs = inputs;
  const T y = kProgram(wide);
  return in.has(kOutputScale) ? scaled("QuantizeLinear", in, y, kOutputScale)
                              : cast(y, attributes.get<int64_t>("to", kFloat));
};

constexpr auto kGatedQuantize = [](const auto& in) {
  return scaled("QuantizeLinear", in, compose("Mul", std::vector{in[0], in[1]}), 2);
};

constexpr auto kSum = [](const auto& in) { return finish(in, in[0], 3, in.attributes()); };

Type some_heads(Type x, const Ints& range) {
  x.shape.value()[1] = range[1] - range[0];
  return x;
}

Tensor some_heads(const Tensor& x, const Ints& range) {
  return evaluate("Slice", {x, ints_tensor({range[0]}), ints_tensor({range[1]}), ints_tensor({1})});
}

constexpr auto kAttention = [](const auto& in) {
  const Attributes& attributes = in.attributes();
  const auto operand = [&](size_t index, char name) {
    const auto x = transposed(in[index], attributes.get<Ints>(cat("{}_perm", name)));
    const auto heads = attributes.get<Ints>(cat("{}_heads", name), {});
    return heads.empty() ? x : some_heads(x, heads);
  };
  std::vector operands = {operand(0, 'q'), operand(1, 'k'), operand(2, 'v')};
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
double product_flops(const Type& output, const Type& weights) {
  return 2 * elements(output) * elements(weights) /
         std::max<int64_t>(1, output.shape->back().value());
}

double weighted_flops(const Inference& in) { return product_flops(in.outputs[0], in[1]); }

double block_flops(const Inference& in) {
  double flops = 0;
  Type x = in[0];
  for (const BlockStage& stage : {kExpand, kDepthwise, kProject}) {
    if (!in.has(stage.weights)) continue;
    x = convolve(in, x, stage.weights, in.inputs.size(), stage.read(in.attributes()));
    flops += product_flops(x, in[stage.weights]);
  }
  return flops;
}

double lowered_pool_flops(const Inference& in) {
  const Ints& window = in.attributes().get<Ints>("kernel_shape");
  double flops = elements(in.outputs[0]);
  for (size_t axis = 0; axis < window.size(); ++axis) {
    flops *= static_cast<double>(std::min(window[axis], (*in[0].shape)[axis + 1].value()));
  }
  return flops;
}

double lowered_attention_flops(const Inference& in) {
  const Shape keys = in[1].static_shape().value();
  const Ints& perm = in.attributes().get<Ints>("k_perm");
  const double values = std::max<int64_t>(1, in.outputs[0].shape->back().value());
  return 2 * elements(in.outputs[0]) / values * keys[perm[2]] * (keys[perm[3]] + values);
}

constexpr Op kLoweredOps[] = {
    lowered<kConv>("cpu.Conv", {2, 4}, weighted_flops),
    lowered<kGatedConv>("cpu.GatedConv", {2, 5}, weighted_flops),
    lowered<kBlock>("cpu.Block", {1, 8}, block_flops),
    lowered<kDense>("cpu.Dense", {2, 4}, weighted_flops),
    lowered<kNarrowed<kConv>>("cpu.NarrowConv", {2, kRowFactors + 1}, weighted_flops),
    lowered<kNarrowed<kDense>>("cpu.NarrowDense", {2, kRowFactors + 1}, weighted_flops),
    lowered<kNarrowed<kSum>>("cpu.Requantize", {1, kNarrowInputs}, nullptr),
    lowered<kGatedQuantize>("cpu.GatedQuantize", {3, 4}, nullptr),
    lowered<kAffine>("cpu.Affine", {3, kVariadic}, nullptr),
    lowered<kChannelsLast>("cpu.MaxPool", {1, 1}, lowered_pool_flops),
    lowered<kChannelsLast>("cpu.AveragePool", {1, 1}, lowered_pool_flops),
    lowered<kChannelsLast>("cpu.GroupNormalization", {3, 3}, nullptr),
    lowered<kChannelsLast>("cpu.InstanceNormalization", {3, 3}, nullptr),
    lowered<kChannelsLast>("cpu.LRN", {1, 1}, nullptr),
    lowered<kChannelsLast>("cpu.GridSample", {2, 2}, nullptr),
    lowered<kChannelsLast>("cpu.RoiAlign", {3, 3}, nullptr),
    lowered<kAttention>("cpu.Attention", {3, 4}, lowered_attention_flops),
};

}  // namespace

std::span<const Op> lowered_ops() { return kLoweredOps; }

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

Attributes BlockStage::read(const Attributes& block) const {
  Attributes stage;
  for (const auto& [name, value] : block) {
    if (name.starts_with(prefix)) stage.set(name.substr(prefix.size()), value);
  }
  return stage;
}

void BlockStage::write(const Attributes& stage, Attributes& block) const {
  for (const auto& [name, value] : stage) block.set(cat("{}{}", prefix, name), value);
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
