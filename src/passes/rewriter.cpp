#include "passes/rewriter.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "ops/infer.h"

namespace burnish {
namespace {

// More values than a rule adds, apart from one for each input and output of its root.
constexpr size_t kMaxPatchValues = 256;

}  // namespace

int Rewriter::run(Graph& graph, std::initializer_list<Rule> rules, int sweeps) {
  const size_t values = graph.values.size();
  Rewriter rewriter(graph);
  int total = 0;
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    const int rewrites = rewriter.sweep(rules);
    if (rewrites == 0) break;
    total += rewrites;
  }
  rewriter.finish();
  if (total > 0 || graph.values.size() != values) graph.compact();
  return total;
}

Rewriter::Rewriter(Graph& graph) : graph_(graph), links_(graph.values.size()) {
  for (Node& node : std::exchange(graph.nodes, {})) order_.push_back(&enter(std::move(node)));
  for (const Output& output : graph.outputs) ++links_[output.value].uses;
}

const Node* Rewriter::producer(ValueId id, std::string_view op) const {
  const Entry* entry = id == kNoValue ? nullptr : links_[id].producer;
  if (!entry || entry->removed || entry->node.outputs[0] != id) return nullptr;
  return op.empty() || entry->node.op == op ? &entry->node : nullptr;
}

const Node* Rewriter::private_producer(ValueId id, std::string_view op) const {
  const Node* node = producer(id, op);
  return node && uses(id) == 1 && !has_side_readers(*node) ? node : nullptr;
}

bool Rewriter::has_side_readers(const Node& node) const {
  return std::any_of(node.outputs.begin() + 1, node.outputs.end(),
                     [&](ValueId id) { return id != kNoValue && uses(id) > 0; });
}

ValueId Rewriter::add_constant(std::string_view role, Tensor tensor) {
  BURNISH_CHECK(graph_.values.size() < graph_.values.capacity());
  links_.emplace_back();
  return graph_.add_constant(new_name(role), std::move(tensor));
}

ValueId Rewriter::add(std::string op, std::vector<ValueId> inputs, Attributes attributes) {
  BURNISH_CHECK(graph_.values.size() < graph_.values.capacity());
  links_.emplace_back();
  const ValueId output = graph_.add_value(new_name(op));
  added_.push_back(&enter({std::move(op), std::move(inputs), {output}, std::move(attributes)}));
  infer_node(graph_, added_.back()->node);
  return output;
}

ValueId Rewriter::rebuild(const Node& node, std::vector<ValueId> inputs, Attributes attributes) {
  const ValueId output = add(node.op, std::move(inputs), std::move(attributes));
  graph_[output].name = graph_[node.outputs[0]].name;
  added_.back()->original = links_[node.outputs[0]].producer;
  return output;
}

bool Rewriter::replace(std::span<const ValueId> values) {
  for (size_t index = 0; index < values.size(); ++index) {
    const ValueId before = root_->node.outputs[index];
    const ValueId after = values[index];
    if (before == kNoValue) continue;
    BURNISH_CHECK(before != after && type(before).dtype == type(after).dtype);
    if (after >= first_added_value_) graph_[after].name = graph_[before].name;
    links_[before].successor = after;
    links_[after].uses += std::exchange(links_[before].uses, 0);
  }
  BURNISH_CHECK(!is_read(root_->node));
  for (Entry* entry : added_) remove_unread(*entry);
  bequeath_origins(remove_unread(*root_), values[0]);
  return true;
}

// The readers of a root all come after it, so they can be redirected as the sweep reaches them.
int Rewriter::sweep(std::initializer_list<Rule> rules) {
  std::vector<Entry*> pending(order_.rbegin(), order_.rend());
  order_.clear();
  int rewrites = 0;
  while (!pending.empty()) {
    Entry& entry = *pending.back();
    pending.pop_back();
    if (entry.removed) continue;
    refresh(entry.node);
    if (is_read(entry.node) &&
        std::ranges::any_of(rules, [&](const Rule& rule) { return offer(entry, rule); })) {
      pending.insert(pending.end(), added_.rbegin(), added_.rend());
      ++rewrites;
    } else {
      order_.push_back(&entry);
    }
  }
  for (Output& output : graph_.outputs) output.value = resolve(output.value);
  for (Link& link : links_) link.retyped = false;
  return rewrites;
}

void Rewriter::refresh(Node& node) {
  bool stale = false;
  for (ValueId& id : node.inputs) {
    if (id == kNoValue) continue;
    stale = stale || links_[id].successor != kNoValue || links_[id].retyped;
    id = resolve(id);
  }
  if (!stale) return;

  std::vector<Type> before;
  for (const ValueId id : node.outputs) before.push_back(id == kNoValue ? Type() : type(id));
  infer_node(graph_, node);
  for (size_t index = 0; index < before.size(); ++index) {
    const ValueId id = node.outputs[index];
    if (id != kNoValue && type(id) != before[index]) links_[id].retyped = true;
  }
}

bool Rewriter::offer(Entry& root, const Rule& rule) {
  // Growing now keeps the types and constants that the rule looks at in place.
  const size_t needed =
      graph_.values.size() + root.node.inputs.size() + root.node.outputs.size() + kMaxPatchValues;
  if (graph_.values.capacity() < needed) graph_.values.reserve(2 * needed);

  root_ = &root;
  added_.clear();
  first_added_value_ = static_cast<ValueId>(graph_.values.size());
  if (rule(*this, root.node)) return true;
  for (Entry* entry : added_) remove_unread(*entry);
  return false;
}

void Rewriter::finish() {
  graph_.nodes.reserve(order_.size());
  for (Entry* entry : order_) {
    if (!entry->removed) graph_.nodes.push_back(std::move(entry->node));
  }
}

Rewriter::Entry& Rewriter::enter(Node node) {
  Entry& entry = entries_.emplace_back(Entry{std::move(node)});
  for (const ValueId id : entry.node.inputs) {
    if (id != kNoValue) ++links_[id].uses;
  }
  for (const ValueId id : entry.node.outputs) {
    if (id != kNoValue) links_[id].producer = &entry;
  }
  return entry;
}

ValueId Rewriter::resolve(ValueId id) const {
  while (links_[id].successor != kNoValue) id = links_[id].successor;
  return id;
}

std::string Rewriter::new_name(std::string_view role) const {
  const ValueId id = root_->node.outputs[0];
  return cat("{}_{}", id == kNoValue ? root_->node.op : graph_[id].name, role);
}

bool Rewriter::is_read(const Node& node) const {
  return std::ranges::any_of(node.outputs,
                             [&](ValueId id) { return id != kNoValue && uses(id) > 0; });
}

// Returns the nodes that went, readers before producers.
std::vector<Node*> Rewriter::remove_unread(Entry& start) {
  std::vector<Node*> removed;
  for (std::vector<Entry*> suspects = {&start}; !suspects.empty();) {
    Entry& entry = *suspects.back();
    suspects.pop_back();
    if (entry.removed || is_read(entry.node)) continue;
    entry.removed = true;
    removed.push_back(&entry.node);
    for (const ValueId id : entry.node.inputs) {
      if (id == kNoValue) continue;
      Link& link = links_[resolve(id)];
      if (--link.uses == 0 && link.producer) suspects.push_back(link.producer);
    }
  }
  return removed;
}

// The heirs are the patch's new nodes, or else its first rebuilt one, or else the node that was
// already there to do the root's job.
void Rewriter::bequeath_origins(const std::vector<Node*>& removed, ValueId replacement) {
  std::erase_if(added_, [](const Entry* entry) { return entry->removed; });
  std::vector<Entry*> heirs;
  for (Entry* entry : added_) {
    if (!entry->original) {
      heirs.push_back(entry);
    } else if (entry->original->removed) {
      entry->node.origins = std::exchange(entry->original->node.origins, {});
    } else {
      entry->node.origins = entry->original->node.origins;
    }
  }

  Node estate;
  for (auto node = removed.rbegin(); node != removed.rend(); ++node) {
    if (estate.origins.empty()) {
      estate.origins = std::move((*node)->origins);
    } else {
      estate.merge_origins(**node);
    }
  }
  for (Entry* heir : heirs) {
    heir->node.origins = heir == heirs.back() ? std::exchange(estate.origins, {}) : estate.origins;
  }
  if (!heirs.empty() || replacement == kNoValue) return;
  Entry* heir = added_.empty() ? links_[replacement].producer : added_.front();
  if (heir) heir->node.merge_origins(estate);
}

}  // namespace burnish
