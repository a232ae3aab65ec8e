// Merges Transposes with each other and into Gemm and Gather, and drops those that undo one
// another.
//
//   a = Transpose(x) {perm=[0,2,3,1]}
//   b = Relu(a)                         =>   y = Relu(x)
//   y = Transpose(b) {perm=[0,3,1,2]}
//
// A Transpose is moved only where a node goes away for it: layouts are for lowering to choose.
#include <algorithm>
#include <map>
#include <utility>

#include "ops/axes.h"
#include "ops/evaluate.h"
#include "ops/op.h"
#include "passes/constants.h"
#include "passes/movement.h"
#include "passes/passes.h"

namespace burnish {
namespace {

bool merge_chain(Rewriter& graph, const Node& root) {
  if (root.op != "Transpose") return false;
  const std::optional<Ints> permutation = permutation_of(graph, root);
  if (!permutation) return false;
  if (std::ranges::is_sorted(*permutation)) return graph.replace(root.inputs[0]);
  const Node* before = graph.producer(root.inputs[0], "Transpose");
  if (!before || !permutation_of(graph, *before)) return false;
  return graph.replace(add_transpose(graph, root.inputs[0], *permutation));
}

// Elementwise nodes whose results leave only through one Transpose.
struct Region {
  std::vector<const Node*> nodes;  // Readers before producers.
  std::map<ValueId, int> inputs;   // With the number of times that the region reads each.
};

Region elementwise_region(const Rewriter& graph, ValueId output) {
  constexpr size_t kMaxNodes = 16;
  constexpr size_t kMaxInputs = 3;
  Region region;
  for (std::vector<ValueId> reads = {output}; !reads.empty();) {
    const ValueId id = reads.back();
    reads.pop_back();
    if (id == kNoValue || ++region.inputs[id] < graph.uses(id)) continue;
    const Node* node = graph.producer(id);
    if (!node || op_of(*node).kind != OpKind::kElementwise || node->outputs.size() > 1) continue;
    if (region.nodes.size() == kMaxNodes || node->inputs.size() > kMaxInputs) continue;
    region.inputs.erase(id);
    region.nodes.push_back(node);
    reads.insert(reads.end(), node->inputs.begin(), node->inputs.end());
  }
  return region;
}

bool cancel_around_elementwise(Rewriter& graph, const Node& root) {
  if (root.op != "Transpose") return false;
  const std::optional<Ints> permutation = permutation_of(graph, root);
  const Region region = elementwise_region(graph, root.inputs[0]);
  if (!permutation || region.nodes.empty()) return false;
  const int rank = static_cast<int>(permutation->size());

  std::map<ValueId, ValueId> moved = {{kNoValue, kNoValue}};
  std::vector<ValueId> constants;
  bool cancels = false;
  for (const auto& [id, reads] : region.inputs) {
    const Node* transpose = graph.producer(id, "Transpose");
    const Tensor* constant = graph.constant(id);
    if (transpose && permutation_of(graph, *transpose) == inverse(*permutation)) {
      moved[id] = transpose->inputs[0];
      cancels = true;
    } else if (static_size(graph.type(id)) == 1) {
      moved[id] = id;
    } else if (constant && constant->rank() <= rank &&
               (reads == graph.uses(id) || constant->size() <= kSmallConstant)) {
      constants.push_back(id);
    } else {
      return false;
    }
  }
  if (!cancels) return false;

  for (const ValueId id : constants) {
    const Tensor aligned = with_rank(*graph.constant(id), rank);
    moved[id] =
        graph.add_constant("operand", evaluate("Transpose", {aligned}, {{"perm", *permutation}}));
  }
  for (auto node = region.nodes.rbegin(); node != region.nodes.rend(); ++node) {
    std::vector<ValueId> inputs;
    for (const ValueId id : (*node)->inputs) inputs.push_back(moved.at(id));
    moved[(*node)->outputs[0]] = graph.rebuild(**node, std::move(inputs), (*node)->attributes);
  }
  return graph.replace(moved.at(root.inputs[0]));
}

// Multi-head attention is exported as Reshape, Transpose, Reshape. One Reshape does for both.
bool merge_views_around(Rewriter& graph, const Node& root) {
  const std::optional<Transposed> hoisted = hoist_view(graph, root);
  return hoisted && graph.replace(add_transpose(graph, hoisted->source, hoisted->permutation));
}

// Queries, keys and values are often picked from one projection by moving an axis to the front.
bool merge_into_gather(Rewriter& graph, const Node& root) {
  if (root.op != "Gather" || graph.type(root.inputs[1]).rank() != 0) return false;
  const Node* transpose = graph.producer(root.inputs[0], "Transpose");
  std::optional<Ints> rest = transpose ? permutation_of(graph, *transpose) : std::nullopt;
  if (!rest) return false;
  const int rank = static_cast<int>(rest->size());
  const int64_t axis = (*rest)[normalize_axis(root.attributes.get<int64_t>("axis", 0), rank)];
  std::erase(*rest, axis);
  if (!std::ranges::is_sorted(*rest)) return false;
  return graph.replace(
      graph.rebuild(root, {transpose->inputs[0], root.inputs[1]}, {{"axis", axis}}));
}

bool merge_into_gemm(Rewriter& graph, const Node& root) {
  if (root.op != "Gemm") return false;
  for (const int side : {0, 1}) {
    const Node* transpose = graph.producer(root.inputs[side], "Transpose");
    if (!transpose || permutation_of(graph, *transpose) != Ints{1, 0}) continue;
    const char* flag = side == 0 ? "transA" : "transB";
    Attributes attributes = root.attributes;
    attributes.set(flag, int64_t{attributes.get<int64_t>(flag, 0) == 0});
    std::vector<ValueId> inputs = root.inputs;
    inputs[side] = transpose->inputs[0];
    return graph.replace(graph.rebuild(root, std::move(inputs), std::move(attributes)));
  }
  return false;
}

}  // namespace

int cancel_transposes(Graph& graph) {
  return Rewriter::run(graph, {merge_chain, cancel_around_elementwise, merge_views_around,
                               merge_into_gather, merge_into_gemm});
}

}  // namespace burnish
