#include <algorithm>
#include <map>
#include <utility>

#include "lower/links.h"
#include "lower/lower.h"
#include "ops/infer.h"
#include "ops/op.h"

namespace burnish {
namespace {

// A Transpose, and the functions of one value that only it reads.
struct Branch {
  Node* transpose;
  std::vector<Node*> steps;  // The last comes first.

  Node& first() const { return steps.empty() ? *transpose : *steps.back(); }
};

// Whether it gives the same, in the same type, whatever the order of its first input.
bool ignores_order(const Graph& graph, const Node& node) {
  if (op_of(node).kind != OpKind::kElementwise || node.outputs.size() != 1) return false;
  const Type& input = graph[node.inputs[0]].type;
  const Type& output = graph[node.outputs[0]].type;
  const auto is_single = [&](ValueId id) {
    return id == kNoValue || (graph.constant(id) && graph.constant(id)->size() == 1);
  };
  return input.dtype == output.dtype && input.rank() == output.rank() &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_single);
}

}  // namespace

void share_transposes(Graph& graph) {
  const Links links(graph);
  std::map<std::pair<ValueId, Ints>, std::vector<Branch>> groups;
  for (Node& node : graph.nodes) {
    if (node.op != "Transpose" || !node.attributes.has("perm")) continue;
    Branch branch = {&node};
    while (Node* step = links.private_producer(branch.first().inputs[0])) {
      if (!ignores_order(graph, *step)) break;
      branch.steps.push_back(step);
    }
    groups[{branch.first().inputs[0], node.attributes.get<Ints>("perm")}].push_back(branch);
  }

  // Each goes before the node that is its key.
  std::map<const Node*, Node> shared;
  for (const auto& [key, branches] : groups) {
    const auto is_direct = [](const Branch& branch) { return branch.steps.empty(); };
    if (branches.size() < 2 || std::ranges::count_if(branches, is_direct) > 1) continue;
    const auto direct = std::ranges::find_if(branches, is_direct);
    const Branch& model = direct == branches.end() ? branches[0] : *direct;
    Node one = *model.transpose;
    one.inputs = {key.first};
    if (!is_direct(model)) one.outputs = {graph.add_value(graph[key.first].name)};
    const Node* earliest = &model.first();
    for (const Branch& branch : branches) {
      earliest = std::min<const Node*>(earliest, &branch.first());
      one.merge_origins(*branch.transpose);
      if (!is_direct(branch)) {
        branch.first().inputs[0] = one.outputs[0];
        branch.steps[0]->outputs = branch.transpose->outputs;
      }
      *branch.transpose = {};
    }
    shared[earliest] = std::move(one);
  }
  if (shared.empty()) return;

  std::vector<Node> nodes;
  for (Node& node : graph.nodes) {
    if (auto entry = shared.extract(&node)) nodes.push_back(std::move(entry.mapped()));
    nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(nodes);
  erase_emptied_nodes(graph);
  infer_types(graph);
}

}  // namespace burnish
