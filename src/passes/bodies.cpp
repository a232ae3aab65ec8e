// Takes a pass into the bodies of If and Loop, so that no pass has to know of them.
#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "ops/control.h"
#include "ops/infer.h"
#include "passes/pass.h"
#include "passes/passes.h"

namespace burnish {
namespace {

template <class T>
void erase_marked(std::vector<T>& items, const std::vector<bool>& marks) {
  std::vector<T> kept;
  for (size_t i = 0; i < items.size(); ++i) {
    if (!marks[i]) kept.push_back(items[i]);
  }
  items = std::move(kept);
}

// Drops the captured values that no body reads, and those that have become constants: each body
// gets these for itself, so that it can fold and pack them. Returns how many went.
int trim_captures(const Graph& graph, Node& node) {
  std::vector<bool> drops(node.inputs.size(), true);
  std::fill_n(drops.begin(), first_captured(node), false);
  for (Graph& body : node.bodies) {
    const std::vector<int> uses = count_uses(body);
    for (size_t i = first_captured(node); i < body.inputs.size(); ++i) {
      const Value& outer = graph[node.inputs[i]];
      if (outer.constant) body[body.inputs[i]] = outer;
      if (!outer.constant && uses[body.inputs[i]] > 0) drops[i] = false;
    }
  }
  const auto count = static_cast<int>(std::ranges::count(drops, true));
  if (count == 0) return 0;
  erase_marked(node.inputs, drops);
  for (Graph& body : node.bodies) {
    erase_marked(body.inputs, drops);
    body.compact();
  }
  return count;
}

int trim_captures(Graph& graph) {
  int rewrites = 0;
  for (Node& node : graph.nodes) rewrites += node.bodies.empty() ? 0 : trim_captures(graph, node);
  return rewrites;
}

// Rewriting can reveal that a body does not fit its shapes. That is no error unless it runs.
int run_on_body(const Pass& pass, Graph& body) {
  try {
    Graph rewritten = body;
    const int rewrites = pass.run(rewritten);
    body = std::move(rewritten);
    return rewrites;
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return 0;
  }
}

}  // namespace

int Pass::run(Graph& graph) const {
  const int outside = rewrite(graph);
  if (std::ranges::all_of(graph.nodes, [](const Node& node) { return node.bodies.empty(); })) {
    return outside;
  }
  int inside = trim_captures(graph);
  if (outside + inside > 0) infer_types(graph);
  for (Node& node : graph.nodes) {
    for (Graph& body : node.bodies) inside += run_on_body(*this, body);
  }
  if (inside == 0) return outside;

  // What the bodies now read and give may open up more around them.
  inside += trim_captures(graph);
  strip_unused_nodes(graph);
  infer_types(graph);
  return outside + inside + rewrite(graph);
}

}  // namespace burnish
