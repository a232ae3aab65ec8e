#include <algorithm>
#include <map>
#include <utility>

#include "base/format.h"
#include "kernels/depthwise.h"
#include "lower/binding.h"
#include "lower/conversions.h"
#include "lower/expansion.h"
#include "lower/links.h"
#include "lower/lower.h"
#include "ops/axes.h"

namespace burnish {
namespace {

// An int32 holds this many products of a level and a weight less its zero point.
constexpr int64_t kMaxByteDepth = INT32_MAX / (255 * 255);

// Input `operand` becomes what `conversion` reads, with its scale and its zero point at `scale`.
void take_widening(Node& node, size_t operand, const Node& conversion, size_t scale) {
  node.inputs.resize(kNarrowInputs, kNoValue);
  node.inputs[operand] = conversion.inputs[0];
  node.inputs[scale] = conversion.input(1);
  node.inputs[scale + 1] = conversion.input(2);
}

class Narrower {
 public:
  Narrower(Graph& graph, Decider& decider)
      : graph_(graph),
        decider_(decider),
        links_(graph),
        fuses_(decider.schedule().allows(kFuseEpilogues)) {}

  void narrow_product(Node& node) {
    if (node.op != "cpu.Conv" && node.op != "cpu.Dense") return;
    const Node* weights = links_.producer(node.inputs[1]);
    if (!weights && !graph_.constant(node.inputs[1])) return;
    if (weights && !widens_constant(graph_, *weights)) return;
    const bool narrowed = weights && !is_depthwise(node) && take_weights(node, *weights);
    if (!narrowed) {
      if (weights) widen_at_load(node, *weights);
      if (!take_bytes_around(node)) return;
    }
    node.op = node.op == "cpu.Conv" ? "cpu.NarrowConv" : "cpu.NarrowDense";
    take_residual(node);
    take_rounding(node);
    take_factors(node);
  }

  // Works back from a QuantizeLinear, through an activation and a sum, to a DequantizeLinear.
  void requantize(Node& rounding) {
    if (!fuses_ || !rounds_to_bytes(&rounding)) return;
    Node fused = {"cpu.Requantize", std::vector(kNarrowInputs, kNoValue), rounding.outputs};
    std::vector<Node*> absorbed = {&rounding};
    ValueId x = rounding.inputs[0];
    if (Node* last = links_.private_producer(x); last && Activation::of(graph_, *last)) {
      Activation::of(graph_, *last)->write(fused.attributes);
      absorbed.push_back(last);
      x = last->inputs[0];
    }
    if (Node* sum = links_.private_producer(x); sum && sum->op == "Add") {
      const size_t side = bytes_behind(sum->inputs[0]) ? 0 : 1;
      x = sum->inputs[side];
      fused.inputs[kResidual] = sum->inputs[1 - side];
      const std::optional<Dims>& shape = graph_[x].type.shape;
      if (!shape || shape != graph_[fused.inputs[kResidual]].type.shape) return;
      absorbed.push_back(sum);
    }
    if (!bytes_behind(x)) return;
    take_widening(fused, 0, *bytes_behind(x), kInputScale);
    take_residual(fused);
    fused.inputs[kOutputScale] = rounding.inputs[1];
    fused.inputs[kOutputScale + 1] = rounding.input(2);
    for (Node* node : absorbed) fused.merge_origins(std::exchange(*node, {}));
    rounding = std::move(fused);
  }

  // A squeeze-excite gate, or the factors that even out a tensor's channels.
  void take_gate(Node& rounding) {
    Node* mul = fuses_ && rounds_to_bytes(&rounding) ? links_.private_producer(rounding.inputs[0])
                                                     : nullptr;
    if (!mul || mul->op != "Mul") return;
    const Type& whole = graph_[rounding.inputs[0]].type;
    for (const size_t side : {0, 1}) {
      const ValueId x = mul->inputs[side];
      const ValueId gate = mul->inputs[1 - side];
      if (graph_[x].type.shape != whole.shape ||
          !(is_gate(graph_[gate].type, whole) || is_per_column(graph_.constant(gate), whole))) {
        continue;
      }
      rounding = {"cpu.GatedQuantize",
                  {x, gate, rounding.inputs[1], rounding.input(2)},
                  rounding.outputs,
                  {},
                  rounding.origins};
      rounding.merge_origins(std::exchange(*mul, {}));
      return;
    }
  }

 private:
  Shape weight_shape(const Node& node) const {
    return graph_[node.inputs[1]].type.static_shape().value();
  }

  bool is_depthwise(const Node& node) const {
    return node.op == "cpu.Conv" && weight_shape(node)[1] == 1 &&
           weight_shape(node)[0] == node.attributes.get<int64_t>("group", 1) &&
           weight_shape(node)[0] > 1;
  }

  // The DequantizeLinear that makes a value of unsigned bytes, if one does.
  const Node* bytes_behind(ValueId value) const {
    const Node* node = links_.producer(value);
    return widens_bytes(graph_, node) && graph_[node->inputs[0]].type.dtype == DType::kUint8
               ? node
               : nullptr;
  }

  bool rounds_to_bytes(const Node* node) const {
    return has_fixed_levels(graph_, node, "QuantizeLinear") &&
           graph_[node->outputs[0]].type.dtype == DType::kUint8;
  }

  bool take_weights(Node& node, const Node& weights) {
    if (element_count(weight_shape(node)) == 0) return false;
    const Node* input = links_.producer(node.inputs[0]);
    if (casts(graph_, &weights, DType::kFloat16, DType::kFloat32)) {
      if (!widens_in_kernel(node)) return false;
    } else if (casts(graph_, &weights, DType::kBFloat16, DType::kFloat32)) {
      if (!casts(graph_, input, DType::kBFloat16, DType::kFloat32)) return false;
      take_widening(node, 0, *input, kInputScale);
    } else if (!has_byte_weights(node, weights)) {
      return false;
    } else if (bytes_behind(node.inputs[0])) {
      take_widening(node, 0, *input, kInputScale);
    } else if (rounds_rows(node, input)) {
      take_widening(node, 0, *input, kInputScale);
      node.attributes.set("rounds_rows", int64_t{1});
    } else {
      return false;
    }
    take_widening(node, 1, weights, kWeightScale);
    return true;
  }

  // Scales must be the same for all that one sum adds up.
  bool has_byte_weights(const Node& node, const Node& weights) const {
    const Shape shape = weight_shape(node);
    const int outputs = node.op == "cpu.Dense" && !node.attributes.get<int64_t>("transposed", 0);
    if (weights.op != "DequantizeLinear" || size_of(graph_[weights.inputs[0]].type.dtype) != 1 ||
        element_count(shape) / shape[outputs] > kMaxByteDepth) {
      return false;
    }
    const Tensor& scale = *graph_.constant(weights.inputs[1]);
    const auto axis = weights.attributes.get<int64_t>("axis", 1);
    return scale.rank() <= 1 &&
           (scale.size() == 1 || normalize_axis(axis, std::ssize(shape)) == outputs);
  }

  // So must the levels of the input: a window may meet just one position's.
  bool rounds_rows(const Node& node, const Node* input) const {
    if (!input || input->op != "RoundToBytes" || input->attributes.get<int64_t>("axis", -1) != -1) {
      return false;
    }
    if (node.op == "cpu.Dense") return true;
    const Shape shape = weight_shape(node);
    const Ints pads = node.attributes.get<Ints>("pads", {});
    return element_count(shape) == shape[0] * shape[1] &&
           node.attributes.get<int64_t>("group", 1) == 1 &&
           std::ranges::count(pads, 0) == std::ssize(pads);
  }

  // That halves the traffic of weights, which is what bounds a product of few rows.
  bool widens_in_kernel(const Node& node) {
    constexpr int64_t kFewestWeights = 1 << 16;
    constexpr int64_t kFewRows = 8;
    constexpr int64_t kMostRows = 256;
    const Type& output = graph_[node.outputs[0]].type;
    if (output.rank() >= 1 && !decider_.schedule().allows(kSpendMemory)) return true;
    if (element_count(weight_shape(node)) < kFewestWeights || output.rank() < 1) return false;
    // An open size of a matrix's rows is taken to be a batch of one, and a second one to be long.
    const Dim rows =
        product({output.shape->begin() + (output.rank() > 1), output.shape->end() - 1});
    if (rows.is_constant() && rows.value() > kMostRows) return false;
    std::vector<std::string_view> options = {"at_load", "in_kernel"};
    if (rows.is_constant() && rows.value() <= kFewRows) std::swap(options[0], options[1]);
    return decider_.decide({cat("half_weights({})", kernel_key({graph_, node, Isa::kBaseline})),
                            options, node.origins}) == "in_kernel";
  }

  void widen_at_load(Node& node, const Node& weights) {
    const auto [entry, is_new] = widened_.try_emplace(node.inputs[1]);
    if (is_new) {
      entry->second =
          Expansion{graph_, weights}.derive(weights.op, weights.inputs, weights.attributes);
    }
    node.inputs[1] = entry->second;
  }

  // Two kinds of convolution compute in floats, yet are bound by the bytes that they move: a
  // depthwise one, and a first layer with its few inputs.
  bool take_bytes_around(Node& node) {
    const auto conv = ConvSite::of({graph_, node, Isa::kBaseline});
    if (!conv || !fuses_) return false;
    const bool depthwise = is_depthwise(node) && DepthwiseFilters::fits(*conv);
    if (const Node* input = bytes_behind(node.inputs[0]); input && depthwise) {
      take_widening(node, 0, *input, kInputScale);
      return true;
    }
    return (depthwise || (conv->groups == 1 && conv->group_in < 8)) && rounding_after(node);
  }

  // Those that even out the channels of an input whose rows are rounded.
  void take_factors(Node& node) const {
    const Node* mul = links_.producer(node.inputs[0]);
    if (!fuses_ || !node.attributes.has("rounds_rows") || !mul || mul->op != "Mul") return;
    const Type& whole = graph_[node.inputs[0]].type;
    if (graph_[mul->inputs[0]].type.shape != whole.shape ||
        !is_per_column(graph_.constant(mul->inputs[1]), whole)) {
      return;
    }
    node.inputs.resize(kRowFactors + 1, kNoValue);
    node.inputs[0] = mul->inputs[0];
    node.inputs[kRowFactors] = mul->inputs[1];
    node.merge_origins(*mul);
  }

  void take_residual(Node& node) const {
    if (const Node* bytes =
            node.has_input(kResidual) ? bytes_behind(node.inputs[kResidual]) : nullptr) {
      take_widening(node, kResidual, *bytes, kResidualScale);
    }
  }

  Node* rounding_after(const Node& node) const {
    Node* next = links_.only_reader(node.outputs[0]);
    const bool rounds =
        rounds_to_bytes(next) || casts(graph_, next, DType::kFloat32, DType::kBFloat16);
    return fuses_ && rounds ? next : nullptr;
  }

  void take_rounding(Node& node) {
    Node* next = rounding_after(node);
    if (!next) return;
    node.inputs.resize(kNarrowInputs, kNoValue);
    node.inputs[kOutputScale] = next->input(1);
    node.inputs[kOutputScale + 1] = next->input(2);
    if (next->op == "Cast") node.attributes.set("to", static_cast<int64_t>(DType::kBFloat16));
    node.outputs = next->outputs;
    *next = {};
  }

  Graph& graph_;
  Decider& decider_;
  Links links_;
  bool fuses_;
  std::map<ValueId, ValueId> widened_;
};

}  // namespace

void narrow_products(Graph& graph, Decider& decider) {
  Narrower narrower(graph, decider);
  for (Node& node : graph.nodes) narrower.narrow_product(node);
  for (Node& node : graph.nodes) narrower.requantize(node);
  for (Node& node : graph.nodes) narrower.take_gate(node);
  erase_emptied_nodes(graph);
  erase_unused_conversions(graph);
}

}  // namespace burnish
