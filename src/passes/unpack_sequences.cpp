// Turns sequences whose items are known one by one back into plain tensors. PyTorch exports chunk,
// split and unbind through them.
//
//   s = SplitToSequence(x, 64) {axis=2}
//   y = SequenceAt(s, 1)                  =>   y = Slice(x, [64], [128], [2])
#include <algorithm>
#include <numeric>
#include <vector>

#include "ir/elements.h"
#include "ops/axes.h"
#include "passes/passes.h"
#include "passes/rewriter.h"

namespace burnish {
namespace {

// Keeps patches small, and chains of insertions linear. Longer sequences stay what they are.
constexpr int64_t kMaxItems = 48;

std::optional<std::vector<ValueId>> known_items(const Rewriter& graph, ValueId sequence) {
  const Node* node = graph.producer(sequence);
  const bool lists_them = node && (node->op == "SequenceConstruct" || node->op == "SequenceEmpty");
  if (!lists_them || node->inputs.size() > kMaxItems) return std::nullopt;
  return node->inputs;
}

std::optional<Ints> known_numbers(const Rewriter& graph, ValueId id) {
  const std::optional<Dims>& contents = graph.type(id).contents;
  return contents ? to_constants(*contents) : std::nullopt;
}

// Counted from the front, if it is known and from -length to `last`.
std::optional<int64_t> known_position(const Rewriter& graph, ValueId id, int64_t length,
                                      int64_t last) {
  const std::optional<Ints> given = id == kNoValue ? Ints{last} : known_numbers(graph, id);
  if (!given || given->front() < -length || given->front() > last) return std::nullopt;
  return given->front() < 0 ? given->front() + length : given->front();
}

ValueId ints(Rewriter& graph, int64_t value) {
  return graph.add_constant("index", ints_tensor({value}));
}

std::optional<Ints> piece_sizes(const Rewriter& graph, const Node& split, int64_t length) {
  std::optional<Ints> sizes = split.has_input(1) ? known_numbers(graph, split.inputs[1]) : Ints{1};
  const auto is_odd = [&](int64_t size) { return size < 1 || size > length; };
  if (!sizes || std::ranges::any_of(*sizes, is_odd)) return std::nullopt;
  if (split.has_input(1) && graph.type(split.inputs[1]).rank() == 1) {
    return std::reduce(sizes->begin(), sizes->end()) == length ? sizes : std::nullopt;
  }
  const int64_t size = sizes->front();
  if (length / size >= kMaxItems) return std::nullopt;
  sizes->assign(length / size, size);
  if (length % size > 0) sizes->push_back(length % size);
  return sizes;
}

bool unpack_split(Rewriter& graph, const Node& root) {
  if (root.op != "SplitToSequence") return false;
  const Type& type = graph.type(root.inputs[0]);
  if (!type.shape) return false;
  const int axis = normalize_axis(root.attributes.get<int64_t>("axis", 0), type.rank());
  const Dim& length = (*type.shape)[axis];
  const auto sizes = length.is_constant() ? piece_sizes(graph, root, length.value()) : std::nullopt;
  if (!sizes || sizes->empty()) return false;

  const bool keeps = root.has_input(1) || root.attributes.get<int64_t>("keepdims", 1);
  const ValueId axes = ints(graph, axis);
  std::vector<ValueId> items;
  int64_t end = 0;
  for (const int64_t size : *sizes) {
    const ValueId start = ints(graph, end);
    end += size;
    const ValueId item = graph.add("Slice", {root.inputs[0], start, ints(graph, end), axes});
    items.push_back(keeps ? item : graph.add("Squeeze", {item, axes}));
  }
  return graph.replace(graph.add("SequenceConstruct", items));
}

bool unpack_reader(Rewriter& graph, const Node& root) {
  std::optional<std::vector<ValueId>> items = known_items(graph, root.input(0));
  if (!items) return false;
  const int64_t length = std::ssize(*items);
  if (root.op == "SequenceLength") {
    return graph.replace(graph.add_constant("length", Tensor::of<int64_t>({}, {length})));
  }
  if (root.op == "SequenceAt") {
    const auto position = known_position(graph, root.inputs[1], length, length - 1);
    return position && graph.replace((*items)[*position]);
  }
  if (root.op == "SequenceInsert") {
    const auto position = known_position(graph, root.input(2), length, length);
    if (!position) return false;
    items->insert(items->begin() + *position, root.inputs[1]);
    return graph.replace(graph.add("SequenceConstruct", *items));
  }
  if (root.op != "ConcatFromSequence" || length == 0) return false;
  const auto axis = root.attributes.get<int64_t>("axis");
  if (root.attributes.get<int64_t>("new_axis", 0)) {
    for (ValueId& item : *items) item = graph.add("Unsqueeze", {item, ints(graph, axis)});
  }
  return graph.replace(graph.add("Concat", *items, {{"axis", axis}}));
}

}  // namespace

int unpack_sequences(Graph& graph) { return Rewriter::run(graph, {unpack_split, unpack_reader}); }

}  // namespace burnish
