#include <algorithm>
#include <optional>
#include <utility>

#include "base/format.h"
#include "kernels/conv_site.h"
#include "kernels/depthwise.h"
#include "lower/binding.h"
#include "lower/links.h"
#include "lower/lower.h"

namespace burnish {
namespace {

constexpr size_t kGate = 4;

class BlockFuser {
 public:
  BlockFuser(Graph& graph, Decider& decider) : graph_(graph), decider_(decider), links_(graph) {}

  void fuse_around_depthwise(Node& middle) {
    const auto conv = conv_of(&middle);
    if (!conv || !DepthwiseFilters::fits(*conv) || conv->kernel.size() != 2 ||
        middle.has_input(kResidual))
      return;
    Node* before = links_.private_producer(middle.inputs[0]);
    Node* after = links_.only_reader(middle.outputs[0]);
    const auto first = conv_of(before);
    if (!first || first->groups != 1 || before->has_input(kResidual)) before = nullptr;
    if (!is_pointwise(after) || after->inputs[0] != middle.outputs[0]) after = nullptr;
    if (!before && !after) return;

    // A small image has too few rows to share out, and fits the cache anyway.
    const bool large = image_positions(graph_[middle.inputs[0]].type) >= 96 * usable_cores();
    std::vector<std::string_view> options = {"none"};
    if (after) options.insert(large ? options.begin() : options.end(), "project");
    if (before) options.insert(options.begin(), "expand");
    if (before && after) options.insert(large ? options.begin() : options.begin() + 1, "both");
    const std::string_view choice = decide("depthwise_block", {before, &middle, after}, options);
    if (choice == "none") return;
    join(choice == "project" ? nullptr : before, middle, choice == "expand" ? nullptr : after);
  }

  void fuse_gate(Node& conv) {
    Node* mul = is_pointwise(&conv) ? links_.private_producer(conv.inputs[0]) : nullptr;
    if (!mul || mul->op != "Mul" || !graph_[conv.inputs[0]].type.shape) return;
    const Type& whole = graph_[conv.inputs[0]].type;
    for (const size_t side : {0, 1}) {
      const ValueId x = mul->inputs[side];
      const ValueId gate = mul->inputs[1 - side];
      if (graph_[x].type.shape != whole.shape || !is_gate(graph_[gate].type, whole)) continue;
      // The kernel scales its weights instead, which pays while they are the smaller.
      std::vector<std::string_view> options = {"apart", "fused"};
      if (image_positions(whole) > conv_of(&conv)->group_out) std::swap(options[0], options[1]);
      if (decide("gated_conv", {mul, &conv}, options) == "apart") return;
      conv.op = "cpu.GatedConv";
      conv.inputs.resize(kGate + 1, kNoValue);
      conv.inputs[0] = x;
      conv.inputs[kGate] = gate;
      conv.merge_origins(std::exchange(*mul, {}));
      return;
    }
  }

 private:
  Site site(const Node& node) const { return {graph_, node, Isa::kBaseline}; }

  // Nothing unless `node` is a convolution with constant weights.
  std::optional<ConvSite> conv_of(const Node* node) const {
    std::optional<ConvSite> conv = node ? ConvSite::of(site(*node)) : std::nullopt;
    return conv && conv->weights && graph_[node->inputs[0]].type.shape ? conv : std::nullopt;
  }

  bool is_pointwise(const Node* node) const {
    const auto conv = conv_of(node);
    const auto all_are = [&](std::string_view name, int64_t value) {
      return std::ranges::all_of(conv->attributes.get<Ints>(name, {}),
                                 [&](int64_t x) { return x == value; });
    };
    return conv && conv->groups == 1 && conv->taps() == 1 && all_are("strides", 1) &&
           all_are("pads", 0);
  }

  std::string_view decide(std::string_view pattern, std::initializer_list<const Node*> nodes,
                          std::vector<std::string_view> options) {
    std::vector<std::string> keys;
    Node all;
    for (const Node* node : nodes) {
      if (!node) continue;
      keys.push_back(kernel_key(site(*node)));
      all.merge_origins(*node);
    }
    return decider_.decide(
        {cat("{}({})", pattern, burnish::join(keys, ", ")), std::move(options), all.origins});
  }

  // The block takes the place of its last node.
  static void join(Node* before, Node& middle, Node* after) {
    Node& last = after ? *after : middle;
    Node block = {"cpu.Block", std::vector(kBlockResidual + 1, kNoValue), last.outputs};
    block.inputs[0] = (before ? *before : middle).inputs[0];
    block.inputs[kBlockResidual] = last.input(kResidual);
    const std::pair<BlockStage, Node*> stages[] = {
        {kExpand, before}, {kDepthwise, &middle}, {kProject, after}};
    for (const auto& [stage, node] : stages) {
      if (!node) continue;
      block.inputs[stage.weights] = node->inputs[1];
      block.inputs[stage.bias()] = node->input(2);
      stage.write(node->attributes, block.attributes);
      block.merge_origins(std::exchange(*node, {}));
    }
    last = std::move(block);
  }

  Graph& graph_;
  Decider& decider_;
  Links links_;
};

}  // namespace

void fuse_blocks(Graph& graph, Decider& decider) {
  BlockFuser fuser(graph, decider);
  // Gates first: a gated convolution is no longer one that a block could take.
  for (Node& node : graph.nodes) fuser.fuse_gate(node);
  for (Node& node : graph.nodes) fuser.fuse_around_depthwise(node);
  erase_emptied_nodes(graph);
}

}  // namespace burnish
