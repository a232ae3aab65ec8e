// Who makes and who reads each value, for fusions that match patterns of nodes.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace burnish {

// A snapshot. It stays right while fusions only empty nodes and put their work into the last one.
class Links {
 public:
  explicit Links(Graph& graph)
      : graph_(graph),
        uses_(count_uses(graph)),
        producers_(find_producers(graph)),
        readers_(graph.values.size()) {
    for (Node& node : graph.nodes) {
      for (const ValueId input : node.inputs) {
        if (input != kNoValue) readers_[input] = &node;
      }
    }
  }

  // These give null where there is no such node.
  Node* producer(ValueId value) const {
    return producers_[value] < 0 ? nullptr : &graph_.nodes[producers_[value]];
  }
  // For a value that is read just once.
  Node* private_producer(ValueId value) const {
    return uses_[value] == 1 ? producer(value) : nullptr;
  }
  Node* only_reader(ValueId value) const { return uses_[value] == 1 ? readers_[value] : nullptr; }

 private:
  Graph& graph_;
  std::vector<int> uses_;
  std::vector<int> producers_;
  std::vector<Node*> readers_;
};

// One constant for each column of `type`, however many leading ones its shape has.
inline bool is_per_column(const Tensor* constant, const Type& type) {
  return constant && constant->rank() >= 1 && constant->rank() <= type.rank() &&
         constant->shape().back() == constant->size() && type.shape->back() == constant->size();
}

// One number for each image and channel of a channels-last `type`.
inline bool is_gate(const Type& gate, const Type& type) {
  if (type.rank() < 1) return false;
  Dims one_per_channel(type.rank(), 1);
  one_per_channel.front() = type.shape->front();
  one_per_channel.back() = type.shape->back();
  return gate.shape == one_per_channel;
}

// Drops the views and copies that a fusion has left without readers.
void erase_unread_movements(Graph& graph);

inline void erase_emptied_nodes(Graph& graph) {
  std::erase_if(graph.nodes, [](const Node& node) { return node.op.empty(); });
}

}  // namespace burnish
