#include <algorithm>

#include "base/format.h"
#include "ir/elements.h"
#include "lower/lower.h"
#include "lower/placer.h"
#include "ops/axes.h"
#include "ops/infer.h"
#include "ops/lowered.h"
#include "ops/reshape.h"

namespace burnish {
namespace {

// One node on its way into the lowered graph. A rule either emits it and returns true, or changes
// nothing, and the node then works on plain values.
struct Move {
  Placer& placer;
  Decider& decider;
  const Node& node;

  const Type& type(size_t input) const { return placer.source()[node.inputs[input]].type; }
  const Tensor* constant(size_t input) const { return placer.source().constant(node.input(input)); }
  bool is_float() const { return type(0).dtype == DType::kFloat32; }
  const Order& order(size_t input = 0) const { return placer.order(node.inputs[input]); }
  int rank() const { return static_cast<int>(order().size()); }

  // The first input in `first`, and the others plain.
  std::vector<ValueId> fetch(const Order& first) const {
    std::vector<ValueId> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId input : node.inputs) {
      inputs.push_back(placer.fetch(input, inputs.empty() ? first : Order(), node));
    }
    return inputs;
  }

  Node changed(std::string op, const Attributes& attributes = {}) const {
    Node copy = node;
    copy.op = std::move(op);
    for (const auto& [name, value] : attributes) copy.attributes.set(name, value);
    return copy;
  }

  // Where the first input stores these axes.
  Ints stored_axes(Ints axes) const {
    const Ints positions = inverse(order());
    for (int64_t& axis : axes) axis = positions[normalize_axis(axis, rank())];
    return axes;
  }

  // The first input's order once these logical axes are gone.
  Order order_without(const Ints& axes) const {
    Order rest;
    for (const int64_t axis : order()) {
      if (std::ranges::count(axes, axis) > 0) continue;
      rest.push_back(axis - std::ranges::count_if(axes, [&](int64_t gone) { return gone < axis; }));
    }
    return rest;
  }

  // Emits the node on its first input as that is stored, with `ints` for another input.
  bool emit_with(size_t input, const Ints& ints, const Order& result) const {
    std::vector<ValueId> inputs = fetch(order());
    inputs.resize(std::max(inputs.size(), input + 1), kNoValue);
    inputs[input] = placer.ints(ints);
    placer.emit(node, inputs, result);
    return true;
  }
};

// Operators that choose a layout.

bool move_window(const Move& m) {
  const int rank = m.placer.source()[m.node.outputs[0]].type.rank();
  const bool conv = m.node.op == "Conv";
  if (!m.is_float() || rank < 3 || m.node.outputs.size() != 1 ||
      (conv && m.type(1).rank() != rank)) {
    return false;
  }
  const Order order = to_channels_last(rank);
  m.placer.emit(m.changed("cpu." + m.node.op), m.fetch(order), order);
  return true;
}

bool move_sampler(const Move& m) {
  return m.type(0).rank() == 4 && m.type(1).shape && move_window(m);
}

bool move_matmul(const Move& m) {
  const ValueId stored = m.placer.stored(m.node.inputs[1]);
  if (!m.is_float() || !m.placer.is_weight(m.node.inputs[1]) || m.type(1).rank() != 2) return false;
  // Rows may come in any order, as long as each is contiguous.
  const Order order = !m.order().empty() && m.order().back() == m.rank() - 1 ? m.order() : Order();
  const Attributes flag = m.order(1).empty() ? Attributes() : Attributes{{"transposed", 1}};
  m.placer.emit(m.changed("cpu.Dense", flag),
                {m.placer.fetch(m.node.inputs[0], order, m.node), stored}, order);
  return true;
}

// The vectors that it rounds are the rows of the product that follows.
bool move_rounding(const Move& m) {
  const int rank = m.type(0).rank();
  if (rank < 0) return false;
  Order order = m.order().empty() ? all_axes(rank) : m.order();
  const int axis = normalize_axis(m.node.attributes.get<int64_t>("axis", -1), rank);
  std::erase(order, axis);
  order.push_back(axis);
  m.placer.emit(m.changed(m.node.op, {{"axis", -1}}), m.fetch(order), order);
  return true;
}

bool move_attention(const Move& m) {
  if (!m.is_float() || m.type(0).rank() != 4 || m.type(1).rank() != 4 || m.type(2).rank() != 4) {
    return false;
  }
  Node node = m.changed("cpu.Attention");
  std::vector<ValueId> inputs;
  for (const std::string_view perm : {"q_perm", "k_perm", "v_perm"}) {
    const size_t index = inputs.size();
    Order order = m.order(index);
    // Keys and values are packed, but queries are read in place.
    if (order.empty() || (index == 0 && order.back() != 3)) order = all_axes(4);
    inputs.push_back(m.placer.fetch(m.node.inputs[index], order, m.node));
    node.attributes.set(perm, inverse(order));
  }
  inputs.push_back(m.placer.fetch(m.node.input(3), {}, m.node));
  m.placer.emit(node, inputs, {0, 2, 1, 3});
  return true;
}

bool move_transpose(const Move& m) {
  const int rank = m.type(0).rank();
  if (rank < 0) return false;
  const Ints positions = inverse(transpose_perm(m.node.attributes, rank));
  Order order = m.order().empty() ? all_axes(rank) : m.order();
  for (int64_t& axis : order) axis = positions[axis];
  m.placer.place(m.node.outputs[0], m.placer.stored(m.node.inputs[0]), order, m.node.origins);
  return true;
}

// Operators that follow the layout of their inputs.

// The order of one of `leaders`, which are inputs. One that a layer chose is the best guess, as
// those that follow mostly want it; but where the leaders disagree, the others have to be moved.
Order order_to_follow(const Move& m, const std::vector<size_t>& leaders) {
  std::vector<Order> orders;
  std::vector<std::string> inputs;
  for (const size_t input : leaders) {
    if (std::ranges::count(orders, m.order(input)) == 0) orders.push_back(m.order(input));
    inputs.push_back(cat("{} as {}", m.type(input), m.order(input)));
  }
  if (orders.size() < 2) return orders.empty() ? Order() : orders[0];

  // A result that leaves the graph, as a decoder's cache does, must end up plain.
  const bool leaves = m.placer.is_output(m.node.outputs[0]);
  std::stable_partition(orders.begin(), orders.end(),
                        [&](const Order& order) { return order.empty() == leaves; });
  std::vector<std::string_view> options = {"first_layout", "second_layout", "third_layout"};
  options.resize(std::min(options.size(), orders.size()));
  const std::string_view chosen = m.decider.decide(
      {cat("layout({}({}))", m.node.op, join(inputs, ", ")), options, m.node.origins});
  return orders[std::ranges::find(options, chosen) - options.begin()];
}

bool move_elementwise(const Move& m) {
  const Type& output = m.placer.source()[m.node.outputs[0]].type;
  if (!output.shape) return false;
  // Follow the inputs that are broadcast the least, since they would cost the most to move.
  std::vector<size_t> leaders;
  int64_t fewest_ones = kMaxRank;
  for (size_t i = 0; i < m.node.inputs.size(); ++i) {
    if (!m.node.has_input(i)) continue;
    if (!m.type(i).shape) return false;
    if (m.type(i).rank() != output.rank() || m.constant(i)) continue;
    const int64_t ones = std::ranges::count(*m.type(i).shape, Dim(1));
    if (ones < fewest_ones) leaders.clear();
    if (ones <= fewest_ones) leaders.push_back(i);
    fewest_ones = std::min(fewest_ones, ones);
  }
  const Order order = order_to_follow(m, leaders);
  if (order.empty()) return false;

  std::vector<ValueId> inputs;
  for (size_t i = 0; i < m.node.inputs.size(); ++i) {
    const bool single =
        m.node.has_input(i) && m.type(i).rank() < output.rank() && product(*m.type(i).shape) == 1;
    inputs.push_back(m.placer.fetch(m.node.inputs[i], single ? Order() : order, m.node));
  }
  m.placer.emit(m.node, inputs, order);
  return true;
}

bool move_concat(const Move& m) {
  const auto& inputs = m.node.inputs;
  std::vector<size_t> leaders;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!m.constant(i)) leaders.push_back(i);
  }
  const Order order = order_to_follow(m, leaders);
  if (order.empty()) return false;
  const int axis = normalize_axis(m.node.attributes.get<int64_t>("axis"), std::ssize(order));
  std::vector<ValueId> fetched;
  fetched.reserve(inputs.size());
  for (const ValueId input : inputs) fetched.push_back(m.placer.fetch(input, order, m.node));
  m.placer.emit(m.changed(m.node.op, {{"axis", inverse(order)[axis]}}), fetched, order);
  return true;
}

template <int kDefaultAxis>
bool move_along_axis(const Move& m) {
  if (m.order().empty()) return false;
  const int64_t axis = m.stored_axes({m.node.attributes.get<int64_t>("axis", kDefaultAxis)})[0];
  m.placer.emit(m.changed(m.node.op, {{"axis", axis}}), m.fetch(m.order()), m.order());
  return true;
}

// A few classes on the last axis would leave the vectors empty, which costs more than a Transpose.
bool move_softmax(const Move& m) {
  constexpr int64_t kFewestClasses = 8;
  if (m.order().empty() || !m.type(0).shape) return move_along_axis<-1>(m);
  const int axis = normalize_axis(m.node.attributes.get<int64_t>("axis", -1), m.rank());
  const Dims& shape = *m.type(0).shape;
  const auto is_short = [](const Dim& size) {
    return size.is_constant() && size.value() < kFewestClasses;
  };
  if (m.order().back() == axis && is_short(shape[axis]) && !is_short(shape.back())) return false;
  return move_along_axis<-1>(m);
}

bool move_group_norm(const Move& m) {
  return m.rank() >= 3 && m.order() == to_channels_last(m.rank()) && move_window(m);
}

bool move_resize(const Move& m) {
  if (m.order().empty()) return false;
  const Ints axes = m.stored_axes(m.node.attributes.get<Ints>("axes", all_axes(m.rank())));
  m.placer.emit(m.changed(m.node.op, {{"axes", axes}}), m.fetch(m.order()), m.order());
  return true;
}

// Scales in blocks have a layout of their own.
bool move_quantization(const Move& m) {
  const int rank = m.type(1).rank();
  if (m.order().empty() || rank < 0 || rank > 1) return false;
  if (rank == 1 && m.type(1).shape != Dims{1})
    return m.type(1).static_shape() && move_along_axis<1>(m);
  m.placer.emit(m.node, m.fetch(m.order()), m.order());
  return true;
}

bool move_gather(const Move& m) {
  if (m.order().empty() || m.type(1).rank() != 0) return false;
  const int axis = normalize_axis(m.node.attributes.get<int64_t>("axis", 0), m.rank());
  m.placer.emit(m.changed(m.node.op, {{"axis", m.stored_axes({axis})[0]}}), m.fetch(m.order()),
                m.order_without({axis}));
  return true;
}

bool move_reduce(const Move& m) {
  if (m.order().empty() || !m.constant(1) || m.constant(1)->size() == 0) return false;
  const Ints axes = normalize_axes(to_ints(*m.constant(1)), m.rank());
  const bool keeps = m.node.op != "Squeeze" && m.node.attributes.get<int64_t>("keepdims", 1);
  return m.emit_with(1, m.stored_axes(axes), keeps ? m.order() : m.order_without(axes));
}

// Slice and Pad both name their axes in a fourth input.
bool move_slice_or_pad(const Move& m) {
  if (m.order().empty()) return false;
  if (m.constant(3)) return m.emit_with(3, m.stored_axes(to_ints(*m.constant(3))), m.order());
  if (m.node.has_input(3) || !m.constant(1)) return false;
  const int count = m.node.op == "Pad" ? m.rank() : static_cast<int>(m.constant(1)->size());
  return m.emit_with(3, m.stored_axes(all_axes(count)), m.order());
}

// Axes that are merged or split must lie together, but those groups may be stored in any order.
bool move_reshape(const Move& m) {
  const Type& output = m.placer.source()[m.node.outputs[0]].type;
  if (m.order().empty() || !m.type(0).shape || !output.shape) return false;
  const Dims& from = *m.type(0).shape;
  std::vector<AxisGroup> groups = reshape_groups(from, *output.shape);
  const Ints positions = inverse(m.order());
  std::ranges::sort(groups, {},
                    [&](const AxisGroup& group) { return positions[group.from.end - 1]; });

  Order before;
  Order after;
  for (const AxisGroup& group : groups) {
    for (int64_t axis = group.from.begin; axis < group.from.end; ++axis) before.push_back(axis);
    for (int64_t axis = group.to.begin; axis < group.to.end; ++axis) after.push_back(axis);
  }
  // If data has to move anyway, the plain order is the likelier need, unless channels are last.
  if (std::ranges::is_sorted(before) || (before != m.order() && before.back() == m.rank() - 1))
    return false;
  const auto stored = [](const Dims& dims, const Order& order) {
    Dims result;
    for (const int64_t axis : order) result.push_back(dims[axis]);
    return result;
  };
  const std::optional<Ints> target =
      reshape_target(stored(from, before), stored(*output.shape, after));
  if (!target) return false;
  m.placer.emit({"Reshape", {}, m.node.outputs, {}, m.node.origins},
                {m.placer.fetch(m.node.inputs[0], before, m.node), m.placer.ints(*target)}, after);
  return true;
}

bool move_shape(const Move& m) {
  if (m.order().empty()) return false;
  const Attributes& attributes = m.node.attributes;
  const SliceAxis range = slice_axis(m.rank(), attributes.get<int64_t>("start", 0),
                                     attributes.get<int64_t>("end", m.rank()), 1);
  Ints axes = all_axes(range.count);
  for (int64_t& axis : axes) axis += range.start;
  const ValueId sizes =
      append_node(m.placer.lowered(), "Shape", m.fetch(m.order()), {}, m.node.origins);
  m.placer.emit({"Gather", {}, m.node.outputs, {}, m.node.origins},
                {sizes, m.placer.ints(m.stored_axes(axes))}, {});
  return true;
}

struct LayoutRule {
  std::string_view op;
  bool (*move)(const Move&);
};

constexpr LayoutRule kLayoutRules[] = {
    {"Conv", move_window},
    {"MaxPool", move_window},
    {"AveragePool", move_window},
    {"LRN", move_window},
    {"GridSample", move_sampler},
    {"RoiAlign", move_sampler},
    {"GroupNormalization", move_group_norm},
    {"InstanceNormalization", move_group_norm},
    {"Resize", move_resize},
    {"QuantizeLinear", move_quantization},
    {"DequantizeLinear", move_quantization},
    {"RoundToBytes", move_rounding},
    {"MatMul", move_matmul},
    {"ScaledAttention", move_attention},
    {"Transpose", move_transpose},
    {"Identity", move_elementwise},
    {"Dropout", move_elementwise},
    {"Concat", move_concat},
    {"Split", move_along_axis<0>},
    {"Softmax", move_softmax},
    {"Gather", move_gather},
    {"Squeeze", move_reduce},
    {"ReduceMean", move_reduce},
    {"ReduceSum", move_reduce},
    {"ReduceMax", move_reduce},
    {"ReduceMin", move_reduce},
    {"Slice", move_slice_or_pad},
    {"Pad", move_slice_or_pad},
    {"Reshape", move_reshape},
    {"Flatten", move_reshape},
    {"Shape", move_shape},
};

void move_node(const Move& m) {
  const LayoutRule* rule = std::ranges::find(kLayoutRules, m.node.op, &LayoutRule::op);
  const bool moved = rule != std::end(kLayoutRules)
                         ? rule->move(m)
                         : op_of(m.node).kind == OpKind::kElementwise && move_elementwise(m);
  if (!moved) m.placer.emit(m.node, m.fetch({}), {});
}

}  // namespace

Graph assign_layouts(const Graph& graph, Decider& decider) {
  Placer placer(graph);
  for (const Node& node : graph.nodes) {
    move_node({placer, decider, node});
    if (decider.schedule().allows(kPropagateLayouts)) continue;
    for (const ValueId output : node.outputs) {
      // Weights stay where they are: packing reads them in either order.
      if (output == kNoValue || placer.is_weight(output)) continue;
      placer.place(output, placer.fetch(output, {}, node), {});
    }
  }
  const std::vector<int> producers = find_producers(graph);
  const Node nobody;
  for (const Output& output : graph.outputs) {
    const int producer = producers[output.value];
    const ValueId plain =
        placer.fetch(output.value, {}, producer < 0 ? nobody : graph.nodes[producer]);
    placer.lowered().outputs.push_back({output.name, plain});
  }
  return std::move(placer.lowered());
}

}  // namespace burnish
