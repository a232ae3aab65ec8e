#include <algorithm>
#include <utility>

#include "formats/tensorflow/finish.h"
#include "ops/control.h"

namespace burnish::tensorflow {
namespace {

using Flags = std::vector<bool>;

// Those past the end of `keeps` stay.
template <class T>
void keep(std::vector<T>& items, const Flags& keeps) {
  size_t index = 0;
  std::vector<T> kept;
  for (T& item : items) {
    if (index >= keeps.size() || keeps[index++]) kept.push_back(std::move(item));
  }
  items = std::move(kept);
}

// Adds to `outputs` the carried values that the others depend on.
void add_needed_carried(const Node& loop, Flags& outputs) {
  const size_t carried = first_captured(loop) - kFirstCarriedInput;
  for (Flags before; before != outputs;) {
    before = outputs;
    Flags given = outputs;
    given.insert(given.begin(), kFirstCarriedOutput, true);
    Graph body = loop.bodies[0];
    keep(body.outputs, given);
    prune(body);
    const std::vector<int> uses = count_uses(body);
    for (size_t i = 0; i < carried; ++i) {
      if (uses[body.inputs[kFirstCarriedInput + i]] > 0) outputs[i] = true;
    }
  }
}

void prune_control(Node& node, Flags outputs) {
  const bool is_loop = node.op == "Loop";
  Flags inputs(is_loop ? kFirstCarriedInput : 1, true);
  if (is_loop) {
    add_needed_carried(node, outputs);
    const auto carried = node.attributes.get<int64_t>("carried");
    inputs.insert(inputs.end(), outputs.begin(), outputs.begin() + carried);
    node.attributes.set("carried", std::count(outputs.begin(), outputs.begin() + carried, true));
  }
  keep(node.outputs, outputs);
  if (is_loop) outputs.insert(outputs.begin(), kFirstCarriedOutput, true);
  inputs.resize(node.inputs.size());
  for (Graph& body : node.bodies) {
    keep(body.outputs, outputs);
    prune(body);
    const std::vector<int> uses = count_uses(body);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (uses[body.inputs[i]] > 0) inputs[i] = true;
    }
  }
  keep(node.inputs, inputs);
  for (Graph& body : node.bodies) {
    keep(body.inputs, inputs);
    body.compact();
  }
}

}  // namespace

void prune(Graph& graph) {
  Flags needed(graph.values.size());
  for (const Output& output : graph.outputs) needed[output.value] = true;
  Flags nodes(graph.nodes.size());
  for (size_t index = nodes.size(); index-- > 0;) {
    Node& node = graph.nodes[index];
    Flags outputs;
    for (const ValueId id : node.outputs) outputs.push_back(needed[id]);
    nodes[index] = std::count(outputs.begin(), outputs.end(), true) > 0;
    if (!nodes[index]) continue;
    if (!node.bodies.empty()) prune_control(node, std::move(outputs));
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) needed[id] = true;
    }
  }
  keep(graph.nodes, nodes);
}

}  // namespace burnish::tensorflow
