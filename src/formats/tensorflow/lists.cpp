#include "formats/tensorflow/lists.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/elements.h"
#include "ops/infer.h"

namespace burnish::tensorflow {
namespace {

using enum Item::Kind;

// Zeros for `count` items.
Expr zeros(Call& call, const Expr& count, DType dtype, const Expr& item_shape) {
  return call.scalar(dtype, 0)("Expand", {concat({as_size(count), item_shape})});
}

Ints least_shape(const Type& item) {
  Ints shape;
  for (const Dim& size : item.shape.value_or(Dims())) {
    shape.push_back(size.is_constant() ? size.value() : 0);
  }
  return shape;
}

Type declared_item(const Item& list) {
  Type type = {list.dtype};
  if (!list.item_shape) return type;
  type.shape.emplace();
  for (const int64_t size : *list.item_shape) {
    type.shape->push_back(size < 0 ? Dim::unknown() : size);
  }
  return type;
}

Item promote_as_declared(Call& call, const Item& list, Item::Kind kind) {
  return promote(call, list, kind, declared_item(list));
}

Expr length_of(Call& call, const Item& list) {
  const Expr contents = call.value(list.id);
  if (list.kind == kBlankList) return contents;
  return list.kind == kStackedList ? contents.shape(0, 1).at(0) : contents("SequenceLength");
}

// The items joined along their first axis, or along a new one. Sequences that are empty cannot be
// joined, so a spare item goes with them where its shape is known.
Expr joined(Call& call, const Item& list, bool new_axis) {
  if (list.kind != kSequenceList) {
    const Expr stack = call.value(promote_as_declared(call, list, kStackedList).id);
    if (new_axis) return stack;
    const Expr rows = stack.shape(0, 1) * stack.shape(1, 2);
    return stack.reshape(concat({rows, stack.shape(2, kMaxRank)}));
  }
  Expr sequence = call.value(list.id);
  Type spare = item_type(call.graph, list);
  if (!new_axis && spare.rank() > 0) spare.shape->front() = 0;
  const std::optional<Shape> shape = spare.static_shape();
  if (shape) {
    sequence =
        sequence("SequenceInsert", {call.scalar(list.dtype, 0)("Expand", {call.vector(*shape)})});
  }
  const Expr all = sequence("ConcatFromSequence", {},
                            {{"axis", int64_t{0}}, {"new_axis", int64_t{new_axis ? 1 : 0}}});
  return shape && new_axis ? all.slice(0, 0, -1) : all;
}

Expr read(Call& call, const Item& list, const Expr& index) {
  // The body will be made again once it has shown what it writes. Until then, assume nothing.
  if (list.kind == kBlankList && list.watch) {
    return call.value(call.graph.add_value("item", declared_item(list)));
  }
  if (list.kind == kSequenceList) return call.value(list.id)("SequenceAt", {index});
  return joined(call, list, true).gather(index);
}

// If(index < length) erases the item at `index`.
Expr erased_if_there(Call& call, const Expr& sequence, const Expr& index) {
  const Expr is_there = index.cast(DType::kInt64)("Less", {sequence("SequenceLength")});
  Node choice = {"If", {is_there, sequence, index}, {}, {}, {call.origin}, {{}, {}}};
  for (Graph& branch : choice.bodies) {
    for (const ValueId id : choice.inputs)
      branch.add_input(cat("input_{}", branch.inputs.size()), call.graph[id].type);
    branch.outputs = {{"list", branch.inputs[1]}};
  }
  Graph& erase = choice.bodies[0];
  erase.outputs[0].value =
      append_node(erase, "SequenceErase", {erase.inputs[1], erase.inputs[2]}, {}, {call.origin});
  choice.outputs = {call.graph.add_value(call.origin.node)};
  infer_node(call.graph, choice);
  return call.value(call.graph.nodes.emplace_back(std::move(choice)).outputs[0]);
}

Item write(Call& call, Item list, const Expr& index, const Expr& item, bool grows) {
  const bool is_own_step = list.kind == kBlankList && list.watch && list.watch->step == index;
  if (!grows && known_ints(index) == Ints{0} && known_ints(length_of(call, list)) == Ints{1}) {
    return refilled(list, kStackedList, item.unsqueeze({0}));
  }
  if (list.kind == kBlankList) {
    list = refilled(list, kStackedList, zeros(call, call.value(list.id), list.dtype, item.shape()));
  }
  Expr sequence = call.value(promote(call, list, kSequenceList, item.type()).id);
  sequence = grows ? erased_if_there(call, sequence, index) : sequence("SequenceErase", {index});
  sequence = sequence("SequenceInsert", {item, index});
  if (is_own_step) {
    list.watch->item = item;
    list.watch->result = sequence;
  }
  return refilled(list, kSequenceList, sequence);
}

// Whether `indices` are 0, 1, 2 and so on.
bool counts_up(Call& call, const Expr& indices) {
  if (const std::optional<Ints> known = known_ints(indices)) {
    Ints expected(known->size());
    std::iota(expected.begin(), expected.end(), 0);
    return *known == expected;
  }
  const Node* range = call.producer(indices, "Range");
  return range && known_ints(call.value(range->inputs[0])) == Ints{0} &&
         known_ints(call.value(range->inputs[2])) == Ints{1};
}

Expr gather(Call& call, const Item& list, const Expr& indices) {
  const Expr stack = joined(call, list, true);
  const bool is_all = stack.type().rank() > 0 && indices.type().shape == Dims{stack.dim(0)};
  return is_all && counts_up(call, indices) ? stack : stack.gather(indices);
}

Item scatter(Call& call, const Item& list, const Expr& indices, const Expr& items) {
  if (list.kind == kBlankList && counts_up(call, indices)) return filled(call, list, items);
  if (list.grows) unsupported("scattered writes to a list that grows");
  const Expr stack = list.kind == kBlankList
                         ? zeros(call, call.value(list.id), list.dtype, items.shape(1, kMaxRank))
                         : joined(call, list, true);
  const Expr places = indices.cast(DType::kInt64).unsqueeze({1});
  return refilled(list, kStackedList, stack("ScatterND", {places, items}));
}

Item split(const Item& list, const Expr& rows, const Expr& lengths) {
  return refilled(list, kSequenceList, rows("SplitToSequence", {lengths}));
}

Item blank(Call& call, const Expr& length, std::string_view dtype, PartialShape item_shape) {
  Item list(Item::kBlankList, length.cast(DType::kInt64));
  list.dtype = call.node.dtype(dtype);
  list.item_shape = std::move(item_shape);
  return list;
}

// A TensorArray's handle says nothing that its flow does not.
Items new_array(Call& call) {
  const std::vector<PartialShape> shapes = call.node.shapes("element_shape");
  Item flow = blank(call, call[0], "dtype", shapes.empty() ? std::nullopt : shapes[0]);
  flow.grows = call.node.flag("dynamic_size");
  return {call.scalar(DType::kBool, 0), flow};
}

Expr array_size(Call& call) { return length_of(call, call.list(1)).cast(DType::kInt32); }
Expr array_read(Call& call) { return read(call, call.list(2), call[1]); }
Expr array_gather(Call& call) { return gather(call, call.list(2), call[1]); }
Expr array_concat(Call& call) { return joined(call, call.list(1), false); }
Items array_scatter(Call& call) { return {scatter(call, call.list(3), call[1], call[2])}; }
Items array_split(Call& call) { return {split(call.list(3), call[1], call[2])}; }

Items array_write(Call& call) {
  const Item& list = call.list(3);
  return {write(call, list, call[1], call[2], list.grows)};
}

// A scalar -1 stands for an unknown rank.
Item new_list(Call& call, const Expr& length, size_t shape_input) {
  const Expr shape = call[shape_input];
  const bool has_rank = shape.type().rank() == 1;
  return blank(call, length, "element_dtype", has_rank ? known_ints(shape) : std::nullopt);
}

Item empty_list(Call& call, size_t shape_input) {
  return new_list(call, call.scalar(DType::kInt64, 0), shape_input);
}

Items list_reserve(Call& call) { return {new_list(call, call[1], 0)}; }
Items list_empty(Call& call) { return {empty_list(call, 0)}; }
Items list_from_tensor(Call& call) {
  return {refilled(empty_list(call, 1), kStackedList, call[0])};
}
Items list_split(Call& call) { return {split(empty_list(call, 1), call[0], call[2])}; }
Expr list_length(Call& call) { return length_of(call, call.list(0)).cast(DType::kInt32); }
Expr list_get(Call& call) { return read(call, call.list(0), call[1]); }
Expr list_gather(Call& call) { return gather(call, call.list(0), call[1]); }
Expr list_stack(Call& call) { return joined(call, call.list(0), true); }
Expr list_concat(Call& call) { return joined(call, call.list(0), false); }
Items list_scatter_into(Call& call) { return {scatter(call, call.list(0), call[2], call[1])}; }

Items list_set(Call& call) {
  return {
      write(call, call.list(0), call[1], call[2], call.node.flag("resize_if_index_out_of_bounds"))};
}

Items list_scatter(Call& call) {
  Expr length = call.indices(1).reduce("ReduceMax", {}, false) + 1;
  if (call.inputs.size() > 3) length = length("Max", {call.indices(3)});
  return {scatter(call, new_list(call, length("Max", {length.like(0)}), 2), call[1], call[0])};
}

Items list_push(Call& call) {
  const Item list = promote(call, call.list(0), kSequenceList, call[1].type());
  return {refilled(list, kSequenceList, call.value(list.id)("SequenceInsert", {call[1]}))};
}

Items list_pop(Call& call) {
  const Item list = promote_as_declared(call, call.list(0), kSequenceList);
  const Expr sequence = call.value(list.id);
  const Expr last = sequence("SequenceAt", {call.scalar(DType::kInt64, -1)});
  return {refilled(list, kSequenceList, sequence("SequenceErase")), last};
}

constexpr Operator kListOperators[] = {
    {"EmptyTensorList", list_empty},
    {"TensorArrayConcatV3", array_concat},
    {"TensorArrayGatherV3", array_gather},
    {"TensorArrayReadV3", array_read},
    {"TensorArrayScatterV3", array_scatter},
    {"TensorArraySizeV3", array_size},
    {"TensorArraySplitV3", array_split},
    {"TensorArrayV3", new_array},
    {"TensorArrayWriteV3", array_write},
    {"TensorListConcat", list_concat},
    {"TensorListConcatV2", list_concat},
    {"TensorListFromTensor", list_from_tensor},
    {"TensorListGather", list_gather},
    {"TensorListGetItem", list_get},
    {"TensorListLength", list_length},
    {"TensorListPopBack", list_pop},
    {"TensorListPushBack", list_push},
    {"TensorListReserve", list_reserve},
    {"TensorListScatter", list_scatter},
    {"TensorListScatterIntoExistingList", list_scatter_into},
    {"TensorListScatterV2", list_scatter},
    {"TensorListSetItem", list_set},
    {"TensorListSplit", list_split},
    {"TensorListStack", list_stack},
};

}  // namespace

Item refilled(Item list, Item::Kind kind, ValueId id) {
  list.kind = kind;
  list.id = id;
  return list;
}

Type item_type(const Graph& graph, const Item& list) {
  Type type = {list.dtype, graph[list.id].type.shape};
  if (list.kind == kStackedList && type.rank() > 0) type.shape->erase(type.shape->begin());
  return type;
}

Item promote(Call& call, const Item& list, Item::Kind kind, const Type& item) {
  if (list.kind >= kind) return list;
  Expr contents = call.value(list.id);
  if (list.kind == kBlankList) {
    contents = zeros(call, contents, list.dtype, call.vector(least_shape(item)));
  }
  if (kind == kSequenceList) contents = contents("SplitToSequence", {}, {{"keepdims", int64_t{0}}});
  return refilled(list, kind, contents);
}

Item filled(Call& call, const Item& list, const Expr& items) {
  const Expr length = call.value(list.id);
  const Expr gap = as_size(length) - items.shape(0, 1);
  const Expr missing = gap("Max", {gap.like(0)});
  if (known_ints(missing) == Ints{0}) return refilled(list, kStackedList, items);
  const Expr pads = concat({call.vector({0}), missing});
  return refilled(list, kStackedList, items("Pad", {pads, kNoValue, call.vector({0})}));
}

std::span<const Operator> list_operators() { return kListOperators; }

}  // namespace burnish::tensorflow
