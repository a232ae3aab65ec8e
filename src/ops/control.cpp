#include "ops/control.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "ir/elements.h"
#include "ops/bodies.h"
#include "ops/evaluate.h"
#include "ops/families.h"
#include "ops/infer.h"
#include "ops/random.h"
#include "ops/rules.h"
#include "ops/sequence.h"

namespace burnish {
namespace {

// The rules go by the types that the bodies have now. infer_bodies() keeps those up to date.

const Type& output_type(const Graph& body, size_t index) {
  return body[body.outputs[index].value].type;
}

void expect_one_element(const Type& type, DType dtype, std::string_view role) {
  if (type.is_sequence() || type.dtype != dtype ||
      (type.shape && differ(product(*type.shape), 1))) {
    fail("the {} is {}, but must be a single {}", role, type, dtype);
  }
}

void expect_ports(const Inference& in, const Graph& body, size_t outputs) {
  if (body.inputs.size() != in.inputs.size() || body.outputs.size() != outputs) {
    fail("a body has {} inputs and {} outputs, but must have {} and {}", body.inputs.size(),
         body.outputs.size(), in.inputs.size(), outputs);
  }
}

void infer_if(const Inference& in) {
  expect_one_element(in[0], DType::kBool, "condition");
  const std::optional<size_t> taken = known_branch(in[0]);
  std::vector<const Graph*> possible;
  std::string error;
  for (size_t branch = 0; branch < 2; ++branch) {
    const bool fails = in.attributes().has(kBranchErrors[branch]);
    if (!fails) expect_ports(in, in.node.bodies[branch], in.outputs.size());
    if (taken && branch != *taken) continue;
    if (!fails) possible.push_back(&in.node.bodies[branch]);
    if (fails) error = in.attributes().get<std::string>(kBranchErrors[branch]);
  }
  if (possible.empty()) fail("{}", error);
  for (size_t i = 0; i < in.outputs.size(); ++i) {
    in.outputs[i] = with_own_sizes(
        common_type(output_type(*possible.front(), i), output_type(*possible.back(), i)));
  }
}

bool always_holds(const Type& condition) { return known_branch(condition) == 0; }

Dim iteration_count(const Inference& in) {
  const std::optional<Dims> count = known_elements(in, 0);
  if (!count || !always_holds(in[1]) || !always_holds(output_type(in.node.bodies[0], 0))) {
    return Dim::unknown();
  }
  const Dim& limit = count->front();
  if (limit.is_constant() && limit.value() >= kBeyondAnySize) fail("the loop would never end");
  return limit.is_nonnegative() ? limit : Dim::unknown();
}

// Symbols that arose inside the body mean nothing outside it.
Type stack_type(const Inference& in, const Type& item, const Dim& count) {
  if (item.is_sequence()) fail("sequences cannot be stacked");
  if (!item.shape) return {item.dtype};
  Dims shape = {count};
  for (const Dim& size : *item.shape) {
    const bool is_given = std::ranges::any_of(in.inputs, [&](const Type* input) {
      return !input->is_sequence() && input->shape && std::ranges::count(*input->shape, size) > 0;
    });
    shape.push_back(size.is_constant() || is_given ? size : Dim::unknown());
  }
  return {item.dtype, std::move(shape)};
}

void infer_loop(const Inference& in) {
  const Graph& body = in.node.bodies[0];
  const size_t carried = first_captured(in.node) - kFirstCarriedInput;
  if (carried > in.outputs.size()) fail("it has fewer outputs than carried values");
  expect_ports(in, body, kFirstCarriedOutput + in.outputs.size());
  expect_one_element(in[0], DType::kInt64, "trip count");
  expect_one_element(in[1], DType::kBool, "condition");
  expect_one_element(output_type(body, 0), DType::kBool, "body's condition");
  const Dim count = iteration_count(in);
  for (size_t i = 0; i < in.outputs.size(); ++i) {
    const Type& result = output_type(body, kFirstCarriedOutput + i);
    in.outputs[i] = i < carried ? with_own_sizes(common_type(in[kFirstCarriedInput + i], result))
                                : stack_type(in, result, count);
  }
}

template <class T>
T only_element(const Tensor& tensor, std::string_view role) {
  if (tensor.size() != 1) fail("the {} has {} elements, but must have one", role, tensor.size());
  // A stored bool may be any byte, which C++ may not read as a bool.
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
  return static_cast<T>(*reinterpret_cast<const Stored*>(tensor.values<T>().data()));
}

std::vector<Tensor> run_if(const Node& node, std::span<const Tensor> inputs,
                           const BodyRunner& run_body) {
  const size_t branch = only_element<bool>(inputs[0], "condition") ? 0 : 1;
  if (node.attributes.has(kBranchErrors[branch])) {
    fail("{}", node.attributes.get<std::string>(kBranchErrors[branch]));
  }
  const std::span<const Tensor> results = run_body(branch, inputs);
  return {results.begin(), results.end()};
}

// The items that a Loop has made for one of its outputs. They are copied as they come, which lets
// the body write each to the same place.
class Stack {
 public:
  void push(const Tensor& item) {
    if (count_++ == 0) type_ = {item.dtype(), item.shape()};
    if (item.shape() != type_.second) {
      fail("items of the shapes {} and {} cannot be stacked", type_.second, item.shape());
    }
    const auto* first = static_cast<const std::byte*>(item.data());
    bytes_.insert(bytes_.end(), first, first + item.byte_size());
  }

  Tensor finish() && {
    if (type_.second.size() >= kMaxRank) unsupported("a stack's rank is above {}", kMaxRank);
    type_.second.insert(type_.second.begin(), count_);
    Tensor stack(type_.first, std::move(type_.second));
    std::ranges::copy(bytes_, static_cast<std::byte*>(stack.data()));
    return stack;
  }

 private:
  std::pair<DType, Shape> type_;
  int64_t count_ = 0;
  std::vector<std::byte> bytes_;
};

// With no iteration to show the shapes of items, the shape rules are asked.
Graph body_typed_for(const Node& node, std::span<const Tensor> inputs) {
  Graph body = node.bodies[0];
  for (size_t i = kFirstCarriedInput; i < inputs.size(); ++i) {
    if (!is_sequence(inputs[i])) body[body.inputs[i]].type = type_of(inputs[i]);
  }
  try {
    infer_types(body);
    return body;
  } catch (const Error&) {
    return node.bodies[0];  // A body that does not run need not fit these shapes.
  }
}

Tensor empty_stack(const Type& item) {
  Shape shape = {0};
  for (const Dim& size : item.shape.value_or(Dims())) {
    shape.push_back(size.is_constant() ? size.value() : 0);
  }
  return {item.dtype, std::move(shape)};
}

std::vector<Tensor> run_loop(const Node& node, std::span<Tensor> state,
                             const BodyRunner& run_body) {
  const size_t carried = first_captured(node) - kFirstCarriedInput;
  const size_t first_item = kFirstCarriedOutput + carried;
  const auto count = only_element<int64_t>(state[0], "trip count");
  bool go = only_element<bool>(state[1], "condition");
  state[1] = scalar_tensor(DType::kBool, 1);
  std::vector<Stack> stacks(node.outputs.size() - carried);
  int64_t iteration = 0;
  for (; go && iteration < count; ++iteration) {
    state[0] = Tensor::of<int64_t>({}, {iteration});
    const std::span<const Tensor> results = run_body(0, state);
    go = only_element<bool>(results[0], "body's condition");
    std::copy_n(results.begin() + kFirstCarriedOutput, carried, state.begin() + kFirstCarriedInput);
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push(results[first_item + i]);
  }

  const std::span<Tensor> finals = state.subspan(kFirstCarriedInput, carried);
  std::vector<Tensor> outputs(finals.begin(), finals.end());
  if (iteration > 0 || stacks.empty()) {
    for (Stack& stack : stacks) outputs.push_back(std::move(stack).finish());
    return outputs;
  }
  const Graph body = body_typed_for(node, state);
  for (size_t i = 0; i < stacks.size(); ++i) {
    outputs.push_back(empty_stack(output_type(body, first_item + i)));
  }
  return outputs;
}

void evaluate_control(const Evaluation& run) {
  std::vector<Tensor> results;
  const auto run_body = [&](size_t body, std::span<const Tensor> inputs) {
    results = evaluate_graph(run.node.bodies[body], inputs);
    return std::span<const Tensor>(results);
  };
  std::ranges::copy(run_control(run.node, run.inputs, run_body), run.outputs.begin());
}

constexpr Op control_op(std::string_view name, int inputs, int bodies,
                        void (*infer)(const Inference&)) {
  return {.name = name,
          .inputs = {inputs, kVariadic},
          .outputs = {1, kVariadic},
          .infer = infer,
          .evaluate = evaluate_control,
          .sizes_from_data = true,
          .takes_sequences = true,
          .bodies = bodies};
}

constexpr Op kControlOps[] = {control_op("If", 1, 2, infer_if),
                              control_op("Loop", 2, 1, infer_loop)};

}  // namespace

size_t first_captured(const Node& node) {
  if (node.op != "Loop") return 1;
  const auto carried = node.attributes.get<int64_t>("carried");
  if (carried < 0 || kFirstCarriedInput + carried > node.inputs.size()) {
    fail("{} inputs cannot hold {} carried values", node.inputs.size(), carried);
  }
  return kFirstCarriedInput + carried;
}

std::vector<Tensor> run_control(const Node& node, std::span<const Tensor* const> inputs,
                                const BodyRunner& run_body) {
  std::vector<Tensor> arguments;
  arguments.reserve(inputs.size());
  for (const Tensor* input : inputs) arguments.push_back(*input);
  const Draws::Scope draws;
  return node.op == "If" ? run_if(node, arguments, run_body) : run_loop(node, arguments, run_body);
}

std::span<const Op> control_ops() { return kControlOps; }

}  // namespace burnish
