// The graph: what a model computes, whatever the machine. It is plain data, and copies share only
// the elements of constants, which nothing writes to.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "burnish/tensor.h"
#include "ir/attributes.h"
#include "ir/type.h"

namespace burnish {

// An index into Graph::values.
using ValueId = int32_t;
// Stands for an optional input or output that is left out.
constexpr ValueId kNoValue = -1;

// A graph input, a constant, or the output of exactly one node.
struct Value {
  std::string name;
  Type type;
  std::optional<Tensor> constant;
};

// Where a node came from in the user's model.
struct Origin {
  std::string node;    // Its name in the source file.
  std::string op;      // Its operator there.
  std::string module;  // Such as "encoder.layer.0.attention", where known.
  std::string stack;   // The exporter's stack trace, where known.

  friend bool operator==(const Origin&, const Origin&) = default;
};

struct Graph;

// Bodies hold nodes with bodies of their own up to this depth.
constexpr int kMaxNesting = 64;

struct Node {
  std::string op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attributes;
  // A rewrite gives its nodes the origins of all that they replace.
  std::vector<Origin> origins;
  // The branches of an If, or the body of a Loop. A body sees nothing but its own inputs and
  // constants, so the graph around it can treat the node like any other. See ops/control.h.
  std::vector<Graph> bodies;

  // kNoValue past the end.
  ValueId input(size_t index) const { return index < inputs.size() ? inputs[index] : kNoValue; }
  bool has_input(size_t index) const { return input(index) != kNoValue; }
  // Appends the origins that this node does not have yet.
  void merge_origins(const Node& other);
};

// Outputs carry their own names, so that a rewrite can replace the value behind one. That value may
// be a constant or an input, and may serve several outputs.
struct Output {
  std::string name;
  ValueId value = kNoValue;
};

struct Graph {
  std::vector<Value> values;
  // Each node comes after those that produce its inputs.
  std::vector<Node> nodes;
  std::vector<ValueId> inputs;
  std::vector<Output> outputs;

  const Value& operator[](ValueId id) const { return values[id]; }
  Value& operator[](ValueId id) { return values[id]; }
  // Null unless `id` is a constant. Accepts kNoValue.
  const Tensor* constant(ValueId id) const;

  // These invalidate references into `values`. Names other than inputs' need not be unique.
  ValueId add_value(std::string name, Type type = {});
  ValueId add_input(std::string name, Type type);
  ValueId add_constant(std::string name, Tensor tensor);

  // Drops the values that nothing mentions, and renumbers the rest.
  void compact();
};

// For messages: "Conv 'layer1/conv1'", by its first origin or else its first output.
std::string describe(const Graph& graph, const Node& node);

// Throws unless every id is in range, every value is defined once and before its uses, and the
// names of inputs, and of outputs, are unique. The same goes for each body.
void check_structure(const Graph& graph);

// For each value, the index of the node that produces it, or -1.
std::vector<int> find_producers(const Graph& graph);
// For each value, how many node inputs and graph outputs read it.
std::vector<int> count_uses(const Graph& graph);

}  // namespace burnish
