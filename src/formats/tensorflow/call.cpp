#include "formats/tensorflow/call.h"

#include <algorithm>
#include <utility>

#include "formats/onnx/operators.h"
#include "formats/tensorflow/lists.h"

#include "ir/elements.h"
#include "ops/axes.h"
#include "ops/permutation.h"

namespace burnish::tensorflow {

const Node* find_producer(const Graph& graph, ValueId id, std::string_view op) {
  const auto node = std::ranges::partition_point(
      graph.nodes, [&](const Node& earlier) { return earlier.outputs.back() < id; });
  return node != graph.nodes.end() && node->outputs[0] == id && node->op == op ? &*node : nullptr;
}

Call::Call(Graph& graph, const Vertex& node, Items inputs)
    : graph(graph),
      node(node),
      inputs(std::move(inputs)),
      origin{std::string(node.name), std::string(node.op.substr(0, node.op.find('+')))},
      emit(graph, {.origins = {origin}}) {}

Expr Call::operator[](size_t index) {
  if (index >= inputs.size()) fail("input {} is required, but left out", index);
  if (inputs[index].kind != Item::kTensor) unsupported("a list where a tensor is expected");
  return value(inputs[index].id);
}

const Item& Call::list(size_t index) const {
  if (index >= inputs.size() || !inputs[index].is_list()) fail("input {} is not a list", index);
  note_use(inputs[index]);
  return inputs[index];
}

Ints Call::ints(size_t index) {
  std::optional<Ints> values = known_ints((*this)[index]);
  if (!values) unsupported("input {} is computed, where a constant is needed", index);
  // A few bytes can repeat a number millions of times, and each may cost nodes.
  if (values->size() > kMaxContents) {
    fail("input {} lists {} numbers, but tensors have {} dimensions at most", index, values->size(),
         kMaxRank);
  }
  return std::move(*values);
}

int64_t Call::integer(size_t index) {
  const Ints values = ints(index);
  if (values.size() != 1) fail("input {} has {} elements, expected one", index, values.size());
  return values[0];
}

std::vector<Expr> Call::several(std::string op, std::vector<ValueId> operands, size_t count,
                                Attributes attributes) {
  std::vector<Expr> results;
  for (const ValueId id :
       emit.several(std::move(op), std::move(operands), count, std::move(attributes))) {
    results.push_back(value(id));
  }
  return results;
}

Expr Call::composite(std::string op, std::vector<ValueId> operands, Attributes attributes) {
  onnx::PendingNode pending = {
      {std::move(op), std::move(operands), {kNoValue}, std::move(attributes), {origin}},
      onnx::kNewestOpset};
  Emitter inner(graph, pending);
  onnx::find_operator(pending.op)->upgrade(pending, inner);
  return value(pending.results.at(0));
}

std::optional<Ints> known_ints(const Expr& x) {
  if (const Tensor* constant = x.constant()) return to_ints(*constant);
  const std::optional<Dims> contents = x.type().contents;
  return contents ? to_constants(*contents) : std::nullopt;
}

std::optional<double> known_number(const Expr& x) {
  const Tensor* constant = x.constant();
  if (!constant || constant->size() != 1) return std::nullopt;
  return to_doubles(*constant)[0];
}

Expr with_rank(const Expr& x, int rank) { return x.type().shape ? x : x.reshape(Ints(rank, 0)); }

Expr as_size(const Expr& x) { return x.cast(DType::kInt64).reshape(Ints{1}); }

Ints channels_first(int rank) {
  if (rank < 2) fail("a tensor of rank {} has no channels", rank);
  Ints order = all_axes(rank);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

bool has_channels_first(const Call& call) {
  const std::string_view format = call.node.text("data_format", "NHWC");
  if (format.ends_with("VECT_C")) unsupported("the data format {}", format);
  return format.starts_with("NC");
}

Expr from_data_format(const Call& call, const Expr& x) {
  return has_channels_first(call) ? x.transpose(inverse(channels_first(x.rank()))) : x;
}

Expr to_data_format(const Call& call, const Expr& x) {
  return has_channels_first(call) ? x.transpose(channels_first(x.rank())) : x;
}

Expr transposed_weights(Call& call, const Expr& x, const Ints& order) {
  const Node* found = call.producer(x, "DequantizeLinear");
  if (!found || !call.graph.constant(found->inputs[0])) return x.transpose(order);
  Node node = *found;
  const Expr integers = call.value(node.inputs[0]).transpose(order);
  if (node.attributes.has("axis")) {
    node.attributes.set("axis", inverse(order)[node.attributes.get<int64_t>("axis")]);
  }
  return integers(node.op, {node.inputs[1], node.inputs[2]}, node.attributes);
}

Expr reversed(const Expr& x, const Ints& axes) {
  if (axes.empty()) return x;
  const Expr back = x.ints(Ints(axes.size(), -1));
  return x("Slice", {back, x.ints(Ints(axes.size(), INT64_MIN)), x.ints(axes), back});
}

Expr floor_mod(const Expr& a, const Expr& b) {
  if (!is_float(a.dtype())) return a("Mod", {b});
  const Expr rest = a("Mod", {b}, {{"fmod", int64_t{1}}});
  return where((rest("Sign") * b("Sign"))("Less", {a.like(0)}), rest + b, rest);
}

Items Operator::convert(Call& call) const {
  if (many) return many(call);
  if (one) return {one(call)};
  std::vector<ValueId> operands(call.inputs.size());
  for (size_t i = 0; i < operands.size(); ++i) operands[i] = call[i];
  return {call.value(call.emit(std::string(ours), std::move(operands)))};
}

const Operator* find_operator(std::string_view name) {
  const std::span<const Operator* const> all = all_operators();
  const auto found = std::ranges::lower_bound(all, name, {}, &Operator::name);
  return found != all.end() && (*found)->name == name ? *found : nullptr;
}

std::span<const Operator* const> all_operators() {
  static const auto kAll = [] {
    std::vector<const Operator*> all;
    for (const auto family :
         {array_operators, audio_operators, cell_operators, image_operators, indexing_operators,
          layer_operators, list_operators, math_operators}) {
      for (const Operator& entry : family()) all.push_back(&entry);
    }
    std::ranges::sort(all, {}, &Operator::name);
    return all;
  }();
  return kAll;
}

}  // namespace burnish::tensorflow
