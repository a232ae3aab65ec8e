#include "lower/placer.h"

#include <algorithm>

#include "ir/elements.h"
#include "lower/conversions.h"
#include "ops/axes.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "ops/lowered.h"

namespace burnish {

Placer::Placer(const Graph& source) : source_(source), places_(source.values.size()) {
  for (const ValueId id : source.inputs) {
    places_[id].stored = lowered_.add_input(source[id].name, source[id].type);
  }
  for (const Output& output : source.outputs) places_[output.value].is_output = true;
  for (ValueId id = 0; id < std::ssize(source.values); ++id) {
    if (const Tensor* constant = source.constant(id)) {
      places_[id].stored = lowered_.add_constant(source[id].name, *constant);
    }
  }
}

void Placer::place(ValueId value, ValueId stored, Order order, std::vector<Origin> transposes) {
  if (std::ranges::is_sorted(order)) order.clear();
  places_[value] = {stored, std::move(order), is_output(value), std::move(transposes)};
}

ValueId Placer::fetch(ValueId value, const Order& order, const Node& reader) {
  if (value == kNoValue) return kNoValue;
  const Place& place = places_[value];
  if (order.empty() && place.order.empty()) return place.stored;

  const int rank = static_cast<int>(order.empty() ? place.order.size() : order.size());
  const int own_rank = source_[value].type.rank();
  const int added = own_rank < 0 ? 0 : rank - own_rank;
  const Ints positions = inverse(place.order);
  Ints perm = order.empty() ? all_axes(rank) : order;
  for (int64_t& axis : perm) {
    if (axis >= added && !positions.empty()) axis = added + positions[axis - added];
  }

  const auto [entry, is_new] = transposed_.try_emplace({place.stored, perm}, place.stored);
  ValueId& result = entry->second;
  if (is_new && added > 0)
    result = derive("Unsqueeze", {result, ints(all_axes(added))}, {}, reader);
  if (is_new && !std::ranges::is_sorted(perm)) {
    Node causes = {.origins = reader.origins};
    causes.merge_origins({.origins = place.transposes});
    result = derive("Transpose", {result}, {{"perm", perm}}, causes);
  }
  return result;
}

void Placer::emit(Node node, std::vector<ValueId> inputs, const Order& order) {
  // A node that follows its input's order passes the Transposes behind that on.
  std::vector<Origin> pending;
  for (const ValueId input : node.inputs) {
    if (input == kNoValue || order.empty() || places_[input].order != order) continue;
    if (pending.empty() && !is_lowered(node.op)) pending = places_[input].transposes;
  }
  node.inputs = std::move(inputs);
  for (ValueId& output : node.outputs) {
    if (output == kNoValue) continue;
    place(output, lowered_.add_value(source_[output].name), order, pending);
    output = stored(output);
  }
  infer_node(lowered_, node);
  if (widens_constant(lowered_, node)) widened_.insert(node.outputs[0]);
  lowered_.nodes.push_back(std::move(node));
}

ValueId Placer::ints(const Ints& values) {
  return lowered_.add_constant("ints", ints_tensor(values));
}

ValueId Placer::derive(std::string op, std::vector<ValueId> inputs, Attributes attributes,
                       const Node& reader) {
  if (!lowered_.constant(inputs[0])) {
    return append_node(lowered_, std::move(op), std::move(inputs), std::move(attributes),
                       reader.origins);
  }
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (const ValueId input : inputs) tensors.push_back(*lowered_.constant(input));
  return lowered_.add_constant(lowered_[inputs[0]].name,
                               evaluate(std::move(op), tensors, std::move(attributes)));
}

}  // namespace burnish
