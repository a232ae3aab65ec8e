// Every operator meets random operands and attributes. It must refuse them with an ordinary error,
// or else write every element of its outputs, in place.
#include <gtest/gtest.h>

#include <cstring>
#include <limits>
#include <string>

#include "base/error.h"
#include "ir/elements.h"
#include "ops/evaluate.h"
#include "ops/infer.h"
#include "ops/lowered.h"
#include "ops/op.h"
#include "support/tensors.h"

namespace burnish {
namespace {

using testing::Random;

int64_t wild_number(Random& random) {
  using Limits = std::numeric_limits<int64_t>;
  if (random.chance(0.05)) return random.pick<int64_t>({Limits::min(), Limits::max()});
  return random.chance(0.7) ? random.between(0, 2) : random.between(-3, 4);
}

Ints wild_list(Random& random, int64_t length) {
  Ints list(length);
  for (int64_t& number : list) number = wild_number(random);
  return list;
}

Attributes wild_attributes(Random& random) {
  Attributes attributes = {{"scale", 1.0F}, {"to", random.between(0, 16)}};
  for (const char* name : {"axis", "keepdims", "group", "ceil_mode", "batch_dims", "allowzero",
                           "transA", "start", "fmod", "reverse", "noop_with_empty_axes"}) {
    if (random.chance(0.25)) attributes.set(name, wild_number(random));
  }
  for (const char* name : {"kernel_shape", "strides", "dilations", "pads", "perm"}) {
    if (random.chance(0.3)) attributes.set(name, wild_list(random, random.between(1, 2)));
  }
  attributes.set("mode", random.pick<std::string>({"constant", "edge", "reflect", "wrap"}));
  attributes.set("direction", random.pick<std::string>({"LEFT", "RIGHT"}));
  attributes.set("reduction", random.pick<std::string>({"none", "none", "add", "max"}));
  attributes.set("update_rule", random.pick<std::string>({"linear", "gated"}));
  for (const char* name : {"q_num_heads", "kv_num_heads"}) {
    attributes.set(name, random.chance(0.7) ? 1 : wild_number(random));
  }
  for (const char* name : {"inverse", "onesided", "largest", "sorted"}) {
    attributes.set(name, random.between(0, 1));
  }
  attributes.set("auto_pad", random.pick<std::string>({"NOTSET", "VALID", "SAME_LOWER"}));
  return attributes;
}

// Operands mostly resemble each other, or few operators would accept them.
std::vector<Tensor> wild_operands(Random& random, const Op& op) {
  const auto any_dtype = [&] {
    return random.pick<DType>({DType::kFloat32, DType::kFloat32, DType::kFloat16, DType::kInt64,
                               DType::kInt8, DType::kUint64, DType::kBool});
  };
  const auto any_shape = [&] {
    Shape shape(random.between(0, 4));
    for (int64_t& size : shape) size = random.pick<int64_t>({0, 1, 1, 2, 2, 2, 3});
    return shape;
  };
  DType dtype = any_dtype();
  Shape shape = any_shape();
  std::vector<Tensor> operands(random.between(op.inputs.min, std::min(op.inputs.max, 5)));
  for (size_t i = 0; i < operands.size(); ++i) {
    if (random.chance(0.2)) dtype = any_dtype();
    if (random.chance(0.2)) shape = any_shape();
    if (random.chance(0.2) && !shape.empty()) shape = {shape.back()};
    operands[i] = random.chance(op.is_shape_input(i) ? 0.9 : 0.1)
                      ? ints_tensor(wild_list(random, random.pick<int64_t>({0, 1, 1, 1, 2, 4})))
                      : random.integers(dtype, shape);
  }
  return operands;
}

// Evaluates into memory that is full of `garbage`.
std::vector<Tensor> evaluate_over(int garbage, const Node& node,
                                  const std::vector<Tensor>& operands) {
  std::vector<Type> types(operands.size());
  std::vector<const Type*> typed;
  std::vector<const Tensor*> inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    typed.push_back(&(types[i] = type_of(operands[i])));
    inputs.push_back(&operands[i]);
  }
  if (op_of(node).sizes_from_data) return evaluate_node(node, inputs);
  std::vector<Tensor> memory;
  for (const Type& type : infer_outputs(node, typed, inputs)) {
    Tensor& output = memory.emplace_back(type.dtype, type.static_shape().value());
    if (output.size() > 0) std::memset(output.data(), garbage, output.byte_size());
  }
  std::vector<Tensor> outputs = memory;
  op_of(node).evaluate({node, inputs, outputs});
  return memory;
}

// Whether the operator accepted what it was given.
bool try_once(Random& random, const Op& op) {
  const std::vector<Tensor> operands = wild_operands(random, op);
  const Node node = {std::string(op.name), std::vector<ValueId>(operands.size()),
                     std::vector<ValueId>(random.between(1, std::min(op.outputs.max, 3))),
                     wild_attributes(random)};
  try {
    const std::vector<Tensor> first = evaluate_over(0x00, node, operands);
    const std::vector<Tensor> second = evaluate_over(0x5a, node, operands);
    for (size_t i = 0; i < first.size(); ++i) EXPECT_TRUE(identical(first[i], second[i]));
    return true;
  } catch (const InternalError& error) {
    ADD_FAILURE() << error.what();
    return false;
  } catch (const Error&) {
    return false;
  }
}

TEST(Operators, RefuseOrFillTheirOutputs) {
  constexpr int kWanted = 20;
  for (const Op* op : all_ops()) {
    if (is_lowered(op->name)) continue;  // No model can name these.
    if (op->bodies > 0 || op->name.find("Sequence") != std::string_view::npos) continue;
    SCOPED_TRACE(op->name);
    Random random(1);
    int accepted = 0;
    for (int round = 0; round < 20000 && (round < 200 || accepted < kWanted); ++round) {
      accepted += try_once(random, *op) ? 1 : 0;
    }
    EXPECT_GE(accepted, kWanted);
  }
}

}  // namespace
}  // namespace burnish
