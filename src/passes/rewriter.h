// Applies rules to a graph, in time linear in its size.
//
// Nodes are offered to the rules in order. A rule looks back from the node that it is given, the
// root, through a flat run of guards. It then adds nodes and ends in replace():
//
//   bool merge_relus(Rewriter& graph, const Node& root) {
//     if (root.op != "Relu") return false;
//     if (!graph.producer(root.input(0), "Relu")) return false;
//     return graph.replace(root.input(0));
//   }
//
// The rewriter does the rest: it redirects the root's readers, infers their types again, removes
// what became useless and hands its origins on. Added nodes are offered to the rules in turn, so
// each rule must make progress. Nothing that a rule has been shown moves while it runs.
#pragma once

#include <deque>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace burnish {

class Rewriter {
 public:
  // Returns whether it replaced `root`.
  using Rule = std::function<bool(Rewriter& graph, const Node& root)>;

  // A rewrite can free a value that blocked an earlier one, so sweeps repeat while they achieve
  // something. Real models need two or three.
  static constexpr int kMaxSweeps = 8;

  // Returns the number of rewrites. The first rule that applies to a node wins.
  static int run(Graph& graph, std::initializer_list<Rule> rules, int sweeps = kMaxSweeps);

  const Type& type(ValueId id) const { return graph_[id].type; }
  // Null unless `id` is a constant. Like the producers below, it accepts kNoValue.
  const Tensor* constant(ValueId id) const { return graph_.constant(id); }
  // How many node inputs and graph outputs read `id`.
  int uses(ValueId id) const { return links_[id].uses; }

  // The node whose first output is `id`, if it applies `op`. An empty `op` matches any.
  const Node* producer(ValueId id, std::string_view op = {}) const;
  // The same, if `id` is read once and the node's other outputs never: it will go with its reader.
  const Node* private_producer(ValueId id, std::string_view op = {}) const;
  // Whether any output of `node` but the first is read.
  bool has_side_readers(const Node& node) const;

  // `role` goes into the constant's name.
  ValueId add_constant(std::string_view role, Tensor tensor);
  // Adds a node with one output. Unless replace() comes to need it, it is dropped again.
  ValueId add(std::string op, std::vector<ValueId> inputs, Attributes attributes = {});
  // The same for a new version of `node`, which keeps that node's origins.
  ValueId rebuild(const Node& node, std::vector<ValueId> inputs, Attributes attributes);

  // Puts `values` in the place of the root's outputs. Any further outputs must be unread. Returns
  // true, for the rule to pass on.
  bool replace(std::span<const ValueId> values);
  bool replace(ValueId value) { return replace({&value, 1}); }

 private:
  struct Entry {
    Node node;
    Entry* original = nullptr;  // Of a rebuilt node.
    bool removed = false;
  };

  struct Link {
    Entry* producer = nullptr;
    ValueId successor = kNoValue;
    int uses = 0;
    bool retyped = false;
  };

  explicit Rewriter(Graph& graph);

  int sweep(std::initializer_list<Rule> rules);
  void refresh(Node& node);
  bool offer(Entry& root, const Rule& rule);
  void finish();

  Entry& enter(Node node);
  ValueId resolve(ValueId id) const;
  std::string new_name(std::string_view role) const;
  bool is_read(const Node& node) const;
  std::vector<Node*> remove_unread(Entry& start);
  void bequeath_origins(const std::vector<Node*>& removed, ValueId replacement);

  Graph& graph_;
  std::deque<Entry> entries_;
  std::vector<Entry*> order_;
  std::vector<Link> links_;  // One for each value.

  // The patch under way.
  Entry* root_ = nullptr;
  std::vector<Entry*> added_;
  ValueId first_added_value_ = 0;
};

}  // namespace burnish
