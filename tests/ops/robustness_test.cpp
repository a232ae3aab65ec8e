// Every operator meets random operands and attributes. It must refuse them with an ordinary error,
// or else write every element of its outputs, in place.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <string>

#include "base/error.h"
#include "ir/elements.h"
#include "ir/text.h"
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
    const bool given = node.has_input(i);
    typed.push_back(given ? &(types[i] = type_of(operands[i])) : nullptr);
    inputs.push_back(given ? &operands[i] : nullptr);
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

// Chance would hardly ever satisfy some operators. They start from a good node, which is damaged.
constexpr const char* kGoodNodes = R"(
const x: float32[1,2,3,3]
const w: float32[2,2,2,2]
const two: float32[2]
const one: float32[] = [0.5]
const steps: float32[3,2,2]
const lstm: float32[1,8,2]
const gru: float32[2,6,2]
const rnn: float32[1,2,2]
const lengths: int32[2] = [3,1]
const scales: float32[4] = [1,1,2,0.7]
const roi: float32[4] = [0,-0.5,1,1]
const sizes: int64[2] = [3,3]
const block: int64[2] = [2,2]
const shape: int64[4] = [1,2,3,4]
const grid: float32[1,3,3,2]
const theta: float32[1,2,3]
const boxes: float32[2,4]
const images: int64[2] = [0,0]
const offsets: float32[1,8,2,2]
const columns: float32[1,4,4]
const scores: float32[1,2,4]
const count: int64[] = [2]
const indices: int64[1,2,3,3]
const bytes: uint8[1,2,3,3]
const zeros: uint8[2]
const zero: uint8[]
y1, h1, c1 = LSTM(steps, lstm, lstm, _, lengths, rnn, rnn) {hidden_size=2}
y2, h2 = GRU(steps, gru, gru, _, lengths) {direction="bidirectional"}
y3 = RNN(steps, rnn, rnn) {activations="Relu"}
y4 = ConvTranspose(x, w, two) {strides=[2,1], pads=[1,0,0,1], output_padding=[1,0], group=1}
y5 = ConvTranspose(x, w) {output_shape=[5,3], dilations=[1,1]}
y6 = Resize(x, _, scales) {mode="cubic", antialias=1}
y7 = Resize(x, roi, _, block) {axes=[2,3], coordinate_transformation_mode="tf_crop_and_resize"}
y8 = GridSample(x, grid) {mode="cubic", padding_mode="reflection"}
y9 = AffineGrid(theta, shape)
y10 = RoiAlign(x, boxes, images) {output_height=2, sampling_ratio=0}
y11 = DeformConv(x, w, offsets, two) {offset_group=1, group=1, strides=[1,1]}
y12 = Col2Im(columns, sizes, block) {strides=[1,1], pads=[0,0,0,0]}
y13 = MaxUnpool(x, indices, shape) {kernel_shape=[1,1], strides=[1,1]}
y14, i14 = MaxPool(x) {kernel_shape=[2,2], dilations=[1,1], pads=[1,1,1,1], storage_order=1}
y15 = GroupNormalization(x, two, two) {num_groups=2}
y16 = InstanceNormalization(x, two, two)
y17 = LRN(x) {size=3}
y18 = NonMaxSuppression(columns, scores, count, one, one)
y19 = QuantizeLinear(x, two, zeros) {axis=1, block_size=0}
y20 = DequantizeLinear(bytes, x, bytes) {axis=1, block_size=1}
y21 = ConvInteger(bytes, bytes, zero, zero) {group=1}
y22 = MatMulInteger(bytes, bytes, zero, zero)
y23, z23 = GroupedNonMaxSuppression(columns, scores, count, _, _, columns, scores, count, one)
y24 = ReverseSequence(steps, block) {time_axis=0, batch_axis=1}
output y1
)";

void damage(Random& random, Tensor& operand) {
  Shape shape = operand.shape();
  const bool moves = !shape.empty() && random.chance(0.5);
  if (moves) shape[random.between(0, std::ssize(shape) - 1)] = random.between(0, 4);
  if (random.chance(0.1)) shape.resize(random.between(0, 5), 1);
  std::vector<double> values(element_count(shape));
  for (double& value : values) {
    value = random.chance(0.05) ? std::numeric_limits<double>::quiet_NaN()
                                : static_cast<double>(wild_number(random));
  }
  operand =
      converted(Tensor::of(shape, values), random.chance(0.1) ? DType::kInt32 : operand.dtype());
}

void damage(Random& random, Attributes& attributes) {
  for (const auto& [name, value] : Attributes(attributes)) {
    if (random.chance(0.8)) continue;
    if (std::holds_alternative<int64_t>(value)) attributes.set(name, wild_number(random));
    if (const Ints* list = std::get_if<Ints>(&value))
      attributes.set(name, wild_list(random, std::ssize(*list)));
  }
}

// Whether the operator accepted what it was given.
bool accepts(const Node& node, const std::vector<Tensor>& operands) {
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

bool try_once(Random& random, const Op& op) {
  const std::vector<Tensor> operands = wild_operands(random, op);
  return accepts({std::string(op.name), std::vector<ValueId>(operands.size()),
                  std::vector<ValueId>(random.between(1, std::min(op.outputs.max, 3))),
                  wild_attributes(random)},
                 operands);
}

TEST(Operators, SurviveDamageToAGoodNode) {
  const Graph graph = parse_graph(kGoodNodes);
  for (const Node& good : graph.nodes) {
    SCOPED_TRACE(describe(graph, good));
    std::vector<Tensor> sound;
    sound.reserve(good.inputs.size());
    for (const ValueId id : good.inputs)
      sound.push_back(id == kNoValue ? Tensor() : *graph.constant(id));
    EXPECT_TRUE(accepts(good, sound));
    Random random(1);
    for (int round = 0; round < 300; ++round) {
      Node node = good;
      damage(random, node.attributes);
      std::vector<Tensor> operands = sound;
      for (Tensor& operand : operands) {
        if (random.chance(0.25)) damage(random, operand);
      }
      accepts(node, operands);
    }
  }
}

TEST(Operators, RefuseOrFillTheirOutputs) {
  const Graph good = parse_graph(kGoodNodes);
  constexpr int kWanted = 20;
  for (const Op* op : all_ops()) {
    if (is_lowered(op->name)) continue;  // No model can name these.
    if (op->bodies > 0 || op->name.find("Sequence") != std::string_view::npos) continue;
    SCOPED_TRACE(op->name);
    Random random(1);
    const int wanted = std::ranges::count(good.nodes, op->name, &Node::op) > 0 ? 0 : kWanted;
    int accepted = 0;
    for (int round = 0; round < 20000 && (round < 200 || accepted < wanted); ++round) {
      accepted += try_once(random, *op) ? 1 : 0;
    }
    EXPECT_GE(accepted, wanted);
  }
}

}  // namespace
}  // namespace burnish
