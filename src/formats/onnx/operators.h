// The ONNX operators that can be imported, and how each is raised to the graph's opset.
//
// Nothing passes by default: an operator or an attribute that is not listed here could mean
// something else than the graph takes it to, so it is reported as unsupported.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/expression.h"
#include "ir/graph.h"

namespace burnish::onnx {

// The opsets whose every change has been compared with the graph's.
constexpr int64_t kOldestOpset = 6;
constexpr int64_t kNewestOpset = 29;

struct Scope;

// A node on its way into the graph. Its outputs are all kNoValue so far: only their number counts.
struct PendingNode : Node {
  int64_t opset = 0;
  // For a node with subgraphs: see control.h.
  const Scope* scope = nullptr;
  // The number of outputs up to the last one that the model's own outputs depend on.
  size_t needed_outputs = 0;
  // For each output, whether they depend on that one.
  std::vector<bool> needed;
  // For each input, whether the caller feeds it.
  std::vector<bool> fed;
  // If an upgrade sets these, they stand for the outputs and the node itself is dropped. One that
  // is not needed may be kNoValue, or left off the end.
  std::vector<ValueId> results;

  bool needs(size_t index) const { return index < needed.size() && needed[index]; }
  // Keeps the outputs and the origins.
  void become(std::string new_op, std::vector<ValueId> new_inputs, Attributes new_attributes = {});
};

// Both steps throw UnsupportedError with a few words on what they cannot take, the same for every
// node that has the problem.
struct Operator {
  // With its domain, outside the standard one: "com.microsoft.Gelu".
  std::string_view name;
  // All that any opset defines, apart by spaces.
  std::string_view attributes;
  // Rewrites the node, whose inputs have their types by now.
  void (*upgrade)(PendingNode&, Emitter&) = nullptr;
  // Comes first and may not look at inputs, so that it also works behind an unsupported node and
  // inside subgraphs.
  void (*screen)(PendingNode&) = nullptr;

  bool has_attribute(std::string_view attribute) const;
};

// Null if there is none.
const Operator* find_operator(std::string_view name);
// By name, from all the tables in families.h.
std::span<const Operator* const> all_operators();

}  // namespace burnish::onnx
