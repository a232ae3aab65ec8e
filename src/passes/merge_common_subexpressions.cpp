// Computes equal values once: the same operator on the same inputs, small constants with the same
// bits, and sizes that are the same however they were reached.
//
//   a = Add(x, y)
//   b = Add(y, x)               =>   a = Add(x, y)
//   z = Mul(a, b)                    z = Mul(a, a)
#include <algorithm>
#include <numeric>
#include <string>
#include <unordered_map>
#include <variant>

#include "base/format.h"
#include "ops/random.h"
#include "passes/constants.h"
#include "passes/passes.h"

namespace burnish {
namespace {

std::string key_of(const Tensor& tensor) {
  std::string key = cat("{}{}", tensor.dtype(), tensor.shape());
  return key.append(static_cast<const char*>(tensor.data()), tensor.byte_size());
}

// Large constants are not compared: that would read all the weights for a rare gain.
int merge_small_constants(Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  std::vector<ValueId> merged(graph.values.size());
  std::iota(merged.begin(), merged.end(), 0);
  std::unordered_map<std::string, ValueId> firsts;
  int rewrites = 0;
  for (ValueId id = 0; id < std::ssize(merged); ++id) {
    const Tensor* constant = graph.constant(id);
    if (!constant || uses[id] == 0 || constant->size() > kSmallConstant) continue;
    merged[id] = firsts.try_emplace(key_of(*constant), id).first->second;
    if (merged[id] != id) ++rewrites;
  }
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) id = id == kNoValue ? id : merged[id];
  }
  for (Output& output : graph.outputs) output.value = merged[output.value];
  return rewrites;
}

// Equal for equal nodes, and rarely for others.
std::string key_of(const Node& node) {
  std::vector<ValueId> inputs = node.inputs;
  if (node.op == "Add" || node.op == "Mul") std::ranges::sort(inputs);
  std::string key = cat("{}{}", node.op, inputs);
  for (const ValueId id : node.outputs) key += id == kNoValue ? '_' : 'o';
  for (const auto& [name, attribute] : node.attributes) {
    key += std::visit(
        [](const auto& value) {
          if constexpr (std::is_same_v<decltype(value), const Tensor&>) {
            return key_of(value);
          } else {
            return cat(" {}", value);
          }
        },
        attribute);
  }
  return key;
}

class Merger {
 public:
  bool operator()(Rewriter& graph, const Node& root) {
    if (root.outputs[0] == kNoValue || is_random(root) || !root.bodies.empty()) return false;
    const Type& type = graph.type(root.outputs[0]);
    const bool is_size = root.outputs.size() == 1 && type.contents;

    const Node*& first = firsts_[is_size ? cat("{}{}", type, *type.contents) : key_of(root)];
    // An earlier node may have gone with its last reader.
    if (first && graph.producer(first->outputs[0]) &&
        (is_size ? graph.type(first->outputs[0]) == type : first->attributes == root.attributes)) {
      return graph.replace(first->outputs);
    }
    first = &root;
    return false;
  }

 private:
  std::unordered_map<std::string, const Node*> firsts_;
};

}  // namespace

int merge_common_subexpressions(Graph& graph) {
  const int constants = merge_small_constants(graph);
  // One sweep, since a node may only be replaced by one that comes before it.
  return constants + Rewriter::run(graph, {Merger()}, /*sweeps=*/1);
}

}  // namespace burnish
