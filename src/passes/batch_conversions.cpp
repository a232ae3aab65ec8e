// Converts the result of a Concat once, instead of each of its items.
//
//   a = Cast(p) {to=float32}
//   b = Cast(q) {to=float32}            c = Concat(p, q, r)
//   c = Cast(r) {to=float32}      =>    y = Cast(c) {to=float32}
//   y = Concat(a, b, c)
//
// The items of a stack each have an Unsqueeze as well.
#include <optional>
#include <vector>

#include "ops/op.h"
#include "passes/constants.h"
#include "passes/passes.h"

namespace burnish {
namespace {

constexpr size_t kFewestItems = 3;
// Joining items before they are narrowed moves more bytes, which outweighs the calls above this.
constexpr int64_t kMostNarrowedElements = 4096;

struct Item {
  const Node* cast = nullptr;
  const Node* view = nullptr;  // Between the Cast and the Concat, if there is one.
};

std::optional<Item> as_item(const Rewriter& graph, ValueId id) {
  const Node* last = graph.private_producer(id);
  const Node* view = last && op_of(*last).kind == OpKind::kView ? last : nullptr;
  const Node* cast = graph.private_producer(view ? view->inputs[0] : id, "Cast");
  if (!cast) return std::nullopt;
  const Type& from = graph.type(cast->inputs[0]);
  const bool is_small = static_size(from).value_or(INT64_MAX) <= kMostNarrowedElements;
  if (!is_small && size_of(from.dtype) > size_of(graph.type(id).dtype)) return std::nullopt;
  return Item{cast, view};
}

bool batch(Rewriter& graph, const Node& root) {
  if (root.op != "Concat" || root.inputs.size() < kFewestItems) return false;
  std::vector<Item> items;
  for (const ValueId id : root.inputs) {
    const std::optional<Item> item = as_item(graph, id);
    if (!item) return false;
    items.push_back(*item);
    const Node& first = *items[0].cast;
    if (graph.type(item->cast->inputs[0]).dtype != graph.type(first.inputs[0]).dtype) return false;
    if (item->cast->attributes != first.attributes) return false;
  }

  std::vector<ValueId> sources;
  for (const auto& [cast, view] : items) {
    sources.push_back(cast->inputs[0]);
    if (!view) continue;
    std::vector<ValueId> inputs = view->inputs;
    inputs[0] = cast->inputs[0];
    sources.back() = graph.rebuild(*view, std::move(inputs), view->attributes);
  }
  const ValueId joined = graph.rebuild(root, std::move(sources), root.attributes);
  return graph.replace(graph.add("Cast", {joined}, items[0].cast->attributes));
}

}  // namespace

int batch_conversions(Graph& graph) { return Rewriter::run(graph, {batch}); }

}  // namespace burnish
