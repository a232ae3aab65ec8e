#include "ir/graph.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "base/error.h"

namespace burnish {
namespace {

// Far more than a fusion gathers. The limit keeps long chains of merges linear.
constexpr size_t kMaxOrigins = 256;

template <class Visit>
void for_each_mention(Graph& graph, const Visit& visit) {
  for (ValueId& id : graph.inputs) visit(id);
  for (Node& node : graph.nodes) {
    for (auto* ids : {&node.inputs, &node.outputs}) {
      for (ValueId& id : *ids) {
        if (id != kNoValue) visit(id);
      }
    }
  }
  for (Output& output : graph.outputs) visit(output.value);
}

}  // namespace

void Node::merge_origins(const Node& other) {
  for (const Origin& origin : other.origins) {
    if (origins.size() >= kMaxOrigins) return;
    if (std::ranges::find(origins, origin) == origins.end()) origins.push_back(origin);
  }
}

const Tensor* Graph::constant(ValueId id) const {
  return id != kNoValue && values[id].constant ? &*values[id].constant : nullptr;
}

ValueId Graph::add_value(std::string name, Type type) {
  values.push_back({std::move(name), std::move(type)});
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Graph::add_input(std::string name, Type type) {
  return inputs.emplace_back(add_value(std::move(name), std::move(type)));
}

ValueId Graph::add_constant(std::string name, Tensor tensor) {
  const ValueId id = add_value(std::move(name), type_of(tensor));
  values[id].constant = std::move(tensor);
  return id;
}

void Graph::compact() {
  std::vector<ValueId> renumbered(values.size(), kNoValue);
  std::vector<Value> kept;
  kept.reserve(values.size());
  for_each_mention(*this, [&](ValueId& id) {
    if (renumbered[id] == kNoValue) {
      renumbered[id] = static_cast<ValueId>(kept.size());
      kept.push_back(std::move(values[id]));
    }
    id = renumbered[id];
  });
  values = std::move(kept);
}

std::string describe(const Graph& graph, const Node& node) {
  if (!node.origins.empty() && !node.origins[0].node.empty()) {
    return cat("{} '{}'", node.origins[0].op, node.origins[0].node);
  }
  const bool named = !node.outputs.empty() && node.outputs[0] != kNoValue;
  return named ? cat("{} '{}'", node.op, graph[node.outputs[0]].name) : node.op;
}

void check_structure(const Graph& graph) {
  std::vector<bool> defined;
  for (const Value& value : graph.values) defined.push_back(value.constant.has_value());

  const auto check_id = [&](ValueId id) {
    if (id < 0 || id >= std::ssize(graph.values)) fail("value number {} does not exist", id);
  };
  const auto define = [&](ValueId id) {
    check_id(id);
    if (defined[id]) fail("'{}' is defined twice", graph[id].name);
    defined[id] = true;
  };
  const auto use = [&](ValueId id) {
    check_id(id);
    if (!defined[id]) fail("'{}' is used before it is defined", graph[id].name);
  };

  std::set<std::string_view> names;
  for (const ValueId id : graph.inputs) {
    define(id);
    if (!names.insert(graph[id].name).second) fail("two inputs are named '{}'", graph[id].name);
  }
  for (const Node& node : graph.nodes) {
    for (const Graph& body : node.bodies) check_structure(body);
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) use(id);
    }
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) define(id);
    }
  }
  names.clear();
  for (const Output& output : graph.outputs) {
    use(output.value);
    if (!names.insert(output.name).second) fail("two outputs are named '{}'", output.name);
  }
}

std::vector<int> find_producers(const Graph& graph) {
  std::vector<int> producers(graph.values.size(), -1);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const ValueId id : graph.nodes[index].outputs) {
      if (id != kNoValue) producers[id] = static_cast<int>(index);
    }
  }
  return producers;
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) ++uses[id];
    }
  }
  for (const Output& output : graph.outputs) ++uses[output.value];
  return uses;
}

}  // namespace burnish
