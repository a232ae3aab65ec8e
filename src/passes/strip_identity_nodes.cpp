// Removes nodes that hand on their input unchanged, and shortens chains of views.
//
//   a = Dropout(x)
//   b = Mul(a, 1)
//   c = Unsqueeze(b, [0])       =>   y = Reshape(x, [6,4])
//   y = Reshape(c, [6,4])
#include <algorithm>
#include <string_view>

#include "ir/elements.h"
#include "ops/axes.h"
#include "passes/constants.h"
#include "passes/indices.h"
#include "passes/match.h"
#include "passes/movement.h"
#include "passes/passes.h"

namespace burnish {
namespace {

struct Neutral {
  std::string_view op;
  double element;
  bool commutes;
};

constexpr Neutral kNeutrals[] = {{"Add", 0, true},  {"Sub", 0, false}, {"Mul", 1, true},
                                 {"Div", 1, false}, {"Pow", 1, false}, {"And", 1, true},
                                 {"Or", 0, true}};

bool steps_forward(const Rewriter& graph, const Node& slice) {
  const Tensor* steps = graph.constant(slice.input(4));
  if (!steps) return !slice.has_input(4);
  return std::ranges::all_of(to_ints(*steps), [](int64_t step) { return step > 0; });
}

bool changes_nothing(const Rewriter& graph, const Node& node) {
  const std::string& op = node.op;
  const ValueId x = node.input(0);
  const ValueId y = node.outputs[0];
  if (op == "Identity" || op == "Dropout") return true;
  if (op == "Cast") return graph.type(x).dtype == graph.type(y).dtype;
  if (op == "Split") return node.outputs.size() == 1;
  if (op == "Concat" || op == "Sum" || op == "Min" || op == "Max") {
    return node.inputs.size() == 1;
  }
  if (op == "Pad") return uniform_value(graph, node.input(1)) == 0;
  if (op == "Slice") {
    return same_shape(graph, x, y) && steps_forward(graph, node);
  }
  return (op == "Expand" || op == "Tile" || is_view(graph, node)) && same_shape(graph, x, y);
}

bool strip_copy(Rewriter& graph, const Node& root) {
  if (!changes_nothing(graph, root)) return false;
  return graph.replace(root.inputs[0]);
}

bool strip_neutral_operand(Rewriter& graph, const Node& root) {
  const auto* neutral = std::ranges::find(kNeutrals, root.op, &Neutral::op);
  if (neutral == std::end(kNeutrals)) return false;
  for (int side = 0; side < (neutral->commutes ? 2 : 1); ++side) {
    const ValueId x = root.inputs[side];
    const ValueId other = root.inputs[1 - side];
    if (uniform_value(graph, other) == neutral->element && keeps_shape(graph, x, other)) {
      return graph.replace(x);
    }
  }
  return false;
}

bool strip_empty_parts(Rewriter& graph, const Node& root) {
  if (root.op != "Concat") return false;
  const int64_t axis = root.attributes.get<int64_t>("axis");
  std::vector<ValueId> parts = root.inputs;
  std::erase_if(parts, [&](ValueId id) {
    const Type& type = graph.type(id);
    return type.shape && (*type.shape)[normalize_axis(axis, type.rank())] == 0;
  });
  if (parts.empty() || parts.size() == root.inputs.size()) return false;
  return graph.replace(graph.rebuild(root, parts, root.attributes));
}

// PyTorch exports as_strided, and some indexing, as a Gather of every element in order.
bool strip_gather_of_all(Rewriter& graph, const Node& root) {
  if (root.op != "Gather") return false;
  const Type& data = graph.type(root.inputs[0]);
  const std::optional<Dims>& shape = graph.type(root.outputs[0]).shape;
  if (!data.shape || !shape) return false;
  const int axis = normalize_axis(root.attributes.get<int64_t>("axis", 0), data.rank());
  if (!counts_up_to(graph, root.inputs[1], (*data.shape)[axis])) return false;
  const std::optional<ValueId> view = add_reshape(graph, root.inputs[0], *shape);
  return view && graph.replace(*view);
}

bool merge_views(Rewriter& graph, const Node& root) {
  const Node* before = graph.producer(root.input(0));
  if (!before || !is_view(graph, root) || !is_view(graph, *before)) return false;
  const std::optional<Dims>& shape = graph.type(root.outputs[0]).shape;
  const auto merged = shape ? add_reshape(graph, before->inputs[0], *shape) : std::nullopt;
  return merged && graph.replace(*merged);
}

}  // namespace

int strip_identity_nodes(Graph& graph) {
  return Rewriter::run(graph, {strip_copy, strip_neutral_operand, strip_empty_parts,
                               strip_gather_of_all, merge_views});
}

}  // namespace burnish
