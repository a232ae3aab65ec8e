#include "ir/weights.h"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "ir/walk.h"

namespace burnish {

void own_weights(Graph& graph) {
  // Tied weights stay tied. The originals are held so that no address is used twice.
  std::vector<Tensor> originals;
  std::map<std::pair<const void*, size_t>, Tensor> copies;
  const auto copy_of = [&](const Tensor& tensor) {
    originals.push_back(tensor);
    const auto [entry, is_new] = copies.try_emplace({tensor.data(), tensor.byte_size()});
    if (is_new) entry->second = tensor.clone();
    return Tensor(tensor.dtype(), tensor.shape(), entry->second.data(), entry->second.owner());
  };
  for_each_graph(graph, [&](Graph& part) {
    for (Value& value : part.values) {
      if (value.constant) value.constant = copy_of(*value.constant);
    }
    for (Node& node : part.nodes) {
      for (const auto& [name, attribute] : Attributes(node.attributes)) {
        if (const auto* tensor = std::get_if<Tensor>(&attribute)) {
          node.attributes.set(name, copy_of(*tensor));
        }
      }
    }
  });
}

int64_t weight_bytes(const Graph& graph) {
  // Bodies share the constants of the graph around them.
  std::set<std::pair<const void*, size_t>> seen;
  int64_t total = 0;
  for_each_graph(graph, [&](const Graph& part) {
    const std::vector<int> uses = count_uses(part);
    for (ValueId id = 0; id < std::ssize(part.values); ++id) {
      const Tensor* constant = part.constant(id);
      if (!constant || uses[id] == 0) continue;
      const size_t bytes = constant->byte_size();
      if (seen.emplace(constant->data(), bytes).second) total += static_cast<int64_t>(bytes);
    }
  });
  return total;
}

}  // namespace burnish
