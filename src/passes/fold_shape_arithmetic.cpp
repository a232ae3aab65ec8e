// Works out sizes ahead of time, and frees Reshapes from those that remain open.
//
//   x: float32[batch,length,384]
//   s = Shape(x) {end=2}
//   t = Concat(s, [12,32])      =>   y = Reshape(x, [0,0,12,32])
//   y = Reshape(x, t)
#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "ir/elements.h"
#include "ops/reshape.h"
#include "passes/constants.h"
#include "passes/movement.h"
#include "passes/passes.h"

namespace burnish {
namespace {

bool fold_known_contents(Rewriter& graph, const Node& root) {
  if (root.outputs.size() != 1) return false;
  std::optional<Tensor> contents = tensor_from_contents(graph.type(root.outputs[0]));
  return contents && graph.replace(graph.add_constant("folded", std::move(*contents)));
}

// Exporters take sizes through floats and matrices, where contents are not followed. Evaluating
// those steps in this sweep lets the shapes that depend on them be known further on.
bool fold_size_computation(Rewriter& graph, const Node& root) {
  const auto is_short = [&](ValueId id) {
    return id == kNoValue || static_size(graph.type(id)).value_or(INT64_MAX) <= kMaxContents;
  };
  const auto is_short_constant = [&](ValueId id) {
    return id == kNoValue || (graph.constant(id) && is_short(id));
  };
  if (!std::ranges::all_of(root.inputs, is_short_constant)) return false;
  return std::ranges::all_of(root.outputs, is_short) && replace_by_results(graph, root);
}

// Spells sizes with constants and the shapes of the graph's inputs. That cuts short the exporter's
// detours, and leaves no Shape as a second reader of a value that could be fused away.
class SizeSpeller {
 public:
  explicit SizeSpeller(const Graph& graph) {
    for (const ValueId input : graph.inputs) {
      const Type& type = graph[input].type;
      for (int64_t axis = 0; axis < type.rank(); ++axis) {
        if (const auto name = (*type.shape)[axis].name()) axes_.insert({*name, {input, axis}});
      }
    }
  }

  bool operator()(Rewriter& graph, const Node& root) const {
    if (root.outputs.size() != 1 || is_spelled(graph, root)) return false;
    const Type& type = graph.type(root.outputs[0]);
    if (type.dtype != DType::kInt64 || !type.contents || type.contents->empty()) return false;
    const auto is_known = [&](const Dim& size) {
      return size.is_constant() || (size.name() && axes_.contains(*size.name()));
    };
    if (!std::ranges::all_of(*type.contents, is_known)) return false;

    std::vector<ValueId> parts;
    for (const Dim& size : *type.contents) parts.push_back(add_size(graph, size));
    if (type.rank() == 0) return graph.replace(graph.add("Squeeze", parts));
    if (parts.size() == 1) return graph.replace(parts[0]);
    return graph.replace(graph.add("Concat", parts, {{"axis", int64_t{0}}}));
  }

 private:
  static bool is_spelled(const Rewriter& graph, const Node& node) {
    const Node* shape = node.op == "Squeeze" ? graph.producer(node.inputs[0]) : &node;
    return node.op == "Concat" ||
           (shape && shape->op == "Shape" && !graph.producer(shape->inputs[0]));
  }

  ValueId add_size(Rewriter& graph, const Dim& size) const {
    if (size.is_constant()) return graph.add_constant("size", ints_tensor({size.value()}));
    const auto& [input, axis] = axes_.at(*size.name());
    return graph.add("Shape", {input}, {{"start", axis}, {"end", axis + 1}});
  }

  std::map<std::string, std::pair<ValueId, int64_t>> axes_;
};

bool fix_reshape_target(Rewriter& graph, const Node& root) {
  if (root.op != "Reshape" || graph.constant(root.inputs[1])) return false;
  const std::optional<Dims>& from = graph.type(root.inputs[0]).shape;
  const std::optional<Dims>& to = graph.type(root.outputs[0]).shape;
  const std::optional<Ints> target = from && to ? reshape_target(*from, *to) : std::nullopt;
  if (!target) return false;
  const ValueId shape = graph.add_constant("shape", ints_tensor(*target));
  return graph.replace(graph.rebuild(root, {root.inputs[0], shape}, {}));
}

}  // namespace

int fold_shape_arithmetic(Graph& graph) {
  return Rewriter::run(
      graph, {fold_known_contents, fold_size_computation, fix_reshape_target, SizeSpeller(graph)});
}

}  // namespace burnish
