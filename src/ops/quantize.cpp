// Conversion between floats and small integers, and exact products of such integers.
#include "ops/quantize.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/math.h"
#include "ops/compute.h"
#include "ops/evaluate.h"
#include "ops/families.h"
#include "ops/infer.h"
#include "ops/rules.h"

namespace burnish {
namespace {

// An attribute that names a type, where 0 stands for none.
DType read_dtype(const Attributes& attributes, std::string_view name, DType fallback) {
  const auto number = attributes.get<int64_t>(name, 0);
  const std::optional<DType> dtype = number == 0 ? fallback : dtype_from_number(number);
  if (!dtype) unsupported("{} {} is not a supported element type", name, number);
  return *dtype;
}

int scale_axis(const Attributes& attributes, int rank) {
  return normalize_axis(attributes.get<int64_t>("axis", 1), rank);
}

int64_t block_size(const Attributes& attributes) {
  const auto block = attributes.get<int64_t>("block_size", 0);
  if (block < 0 || block >= kBeyondAnySize) fail("block_size is {}, expected a count", block);
  return block;
}

void check_scales(const Inference& in, DType integers) {
  const DType scales = expect_dtype(in, 1, Accepts::kFloats);
  const int64_t block = block_size(in.attributes());
  if (in.has(2) && in[2].dtype != integers)
    fail("the zero point is {}, expected {}", in[2], integers);
  if (!in[0].shape || !in[1].shape) return;
  if (in[1].rank() <= 1 && !differ(product(*in[1].shape), 1)) {
    if (in[1].static_shape()) expect_scalar(in, 2, integers);
    return;
  }
  const int axis = scale_axis(in.attributes(), in[0].rank());
  Dims shape = {(*in[0].shape)[axis]};
  if (block > 0) {
    shape = *in[0].shape;
    shape[axis] = floor_div(shape[axis] + (block - 1), block);
  }
  expect_tensor(in, 1, scales, shape);
  expect_tensor(in, 2, integers, shape);
}

void infer_quantize(const Inference& in) {
  if (in[0].dtype != DType::kInt32) expect_dtype(in, 0, Accepts::kFloats);
  const DType dtype =
      read_dtype(in.attributes(), "output_dtype", in.has(2) ? in[2].dtype : DType::kUint8);
  quantized_range(dtype);
  check_scales(in, dtype);
  if (!is_float(read_dtype(in.attributes(), "precision", in[1].dtype))) {
    fail("precision is not a float type");
  }
  in.outputs[0] = {dtype, in[0].shape};
}

void infer_dequantize(const Inference& in) {
  if (in[0].dtype != DType::kInt32) quantized_range(in[0].dtype);
  check_scales(in, in[0].dtype);
  const DType dtype = read_dtype(in.attributes(), "output_dtype", in[1].dtype);
  if (!is_float(dtype)) fail("output_dtype is {}, expected a float type", dtype);
  in.outputs[0] = {dtype, in[0].shape};
}

std::vector<double> zero_points(const Evaluation& run) {
  return run.has(2) ? to_doubles(run[2]) : std::vector<double>(run[1].size());
}

void evaluate_quantize(const Evaluation& run) {
  const ScaleLayout layout(run.attributes(), run[0].shape(), run[1].shape());
  const DType precision = read_dtype(run.attributes(), "precision", run[1].dtype());
  const std::vector<double> scales = to_doubles(converted(run[1], precision));
  const std::vector<double> zeros = zero_points(run);
  std::vector<double> x = to_doubles(converted(run[0], precision));
  for (int64_t i = 0; i < std::ssize(x); ++i) x[i] /= scales[layout.index_for(i)];
  // Ties depend on how the quotient is rounded.
  Tensor quotients(precision, run[0].shape());
  store(x, quotients);
  x = to_doubles(quotients);
  const IntegerRange range = quantized_range(run.outputs[0].dtype());
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    // fmax turns a NaN into the lowest value.
    const double level = std::nearbyint(x[i]) + zeros[layout.index_for(i)];
    x[i] = std::fmin(std::fmax(level, range.lowest), range.highest);
  }
  store(x, run.outputs[0]);
}

void evaluate_dequantize(const Evaluation& run) {
  const ScaleLayout layout(run.attributes(), run[0].shape(), run[1].shape());
  const std::vector<double> scales = to_doubles(run[1]);
  const std::vector<double> zeros = zero_points(run);
  std::vector<double> x = to_doubles(run[0]);
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    const int64_t index = layout.index_for(i);
    x[i] = (x[i] - zeros[index]) * scales[index];
  }
  store(x, run.outputs[0]);
}

void infer_round_to_bytes(const Inference& in) {
  if (in[0].dtype != DType::kFloat32) fail("input 0 is {}, expected float32", in[0]);
  if (in[0].shape) normalize_axis(in.attributes().get<int64_t>("axis", -1), in[0].rank());
  in.outputs[0] = {DType::kFloat32, in[0].shape};
}

// In float32 throughout, since ties depend on how each step is rounded.
void evaluate_round_to_bytes(const Evaluation& run) {
  constexpr float kTop = UINT8_MAX;
  if (run[0].size() == 0) return;
  const int axis = normalize_axis(run.attributes().get<int64_t>("axis", -1), run[0].rank());
  const AxisSplit split = split_at(run[0].shape(), axis);
  const std::span<const float> x = run[0].values<float>();
  const std::span<float> y = run.outputs[0].values<float>();
  for (int64_t lane = 0; lane < split.outer * split.inner; ++lane) {
    const int64_t begin = lane_start(split, lane);
    const int64_t end = begin + split.size * split.inner;
    float low = 0;
    float high = 0;
    for (int64_t i = begin; i < end; i += split.inner) {
      low = std::min(low, x[i]);
      high = std::max(high, x[i]);
    }
    const float step = (high - low) / kTop;
    const float scale = step == 0 ? 1 : step;
    const float zero = std::nearbyint(-low / scale);
    for (int64_t i = begin; i < end; i += split.inner) {
      y[i] = (std::clamp(std::nearbyint(x[i] / scale) + zero, 0.0F, kTop) - zero) * scale;
    }
  }
}

// ConvInteger and MatMulInteger are Conv and MatMul of their operands less the zero points.
// Doubles hold those sums exactly.
Node float_product(const Node& node) {
  return {node.op == "ConvInteger" ? "Conv" : "MatMul", {0, 1}, {2}, node.attributes};
}

// A list of zero points has one for each row of a left matrix, or for each filter.
template <class Sizes>
Sizes zero_point_shape(const Node& node, size_t operand, int rank, Sizes shape) {
  if (shape.size() != 1) return shape;
  if (node.op == "ConvInteger") shape.resize(operand == 1 ? std::max(rank, 1) : 1, 1);
  if (node.op == "MatMulInteger" && operand == 0 && rank > 1) shape.push_back(1);
  return shape;
}

std::vector<Type> float_operands(const Inference& in) {
  return {{DType::kFloat64, in[0].shape}, {DType::kFloat64, in[1].shape}};
}

void infer_integer_product(const Inference& in) {
  for (const size_t operand : {0, 1}) {
    const DType dtype = in[operand].dtype;
    if (dtype != DType::kInt8 && dtype != DType::kUint8) {
      fail("input {} is {}, expected int8 or uint8", operand, in[operand]);
    }
    if (!in.has(operand + 2)) continue;
    const Type& zero = in[operand + 2];
    if (zero.dtype != dtype) fail("a zero point is {}, expected {}", zero, dtype);
    if (!zero.shape || !in[operand].shape) continue;
    const Dims& shape = *in[operand].shape;
    const Dims both = broadcast_shapes(
        shape, zero_point_shape(in.node, operand, in[operand].rank(), *zero.shape));
    if (both.size() != shape.size() || !std::ranges::equal(both, shape, std::not_fn(differ))) {
      fail("the zero points {} do not fit the shape {}", zero, shape);
    }
  }
  if (in.node.op == "ConvInteger") expect_scalar(in, 2, in[0].dtype);
  const std::vector<Type> operands = float_operands(in);
  const Type* types[] = {operands.data(), &operands[1]};
  const Tensor* constants[2] = {};
  in.outputs[0] = {DType::kInt32, infer_outputs(float_product(in.node), types, constants)[0].shape};
}

void evaluate_integer_product(const Evaluation& run) {
  const auto centered = [&](size_t operand) {
    Tensor x = converted(run[operand], DType::kFloat64);
    if (!run.has(operand + 2)) return x;
    const Tensor zero = converted(run[operand + 2], DType::kFloat64);
    return evaluate(
        "Sub", {x, zero.reshaped(zero_point_shape(run.node, operand, x.rank(), zero.shape()))});
  };
  const Tensor sums =
      evaluate(float_product(run.node).op, {centered(0), centered(1)}, run.attributes());
  // By way of int64, so that a sum that is too large wraps around.
  convert(converted(sums, DType::kInt64), run.outputs[0]);
}

double integer_product_flops(const Inference& in) {
  const Node node = float_product(in.node);
  return op_of(node).flops({node, in.inputs.first(2), in.constants.first(2), in.outputs});
}

constexpr Op integer_product(std::string_view name) {
  return {name,
          {2, 4},
          {},
          OpKind::kOther,
          0,
          infer_integer_product,
          evaluate_integer_product,
          integer_product_flops};
}

constexpr Op kQuantizeOps[] = {
    {"QuantizeLinear", {2, 3}, {}, OpKind::kOther, 0, infer_quantize, evaluate_quantize},
    {"DequantizeLinear", {2, 3}, {}, OpKind::kOther, 0, infer_dequantize, evaluate_dequantize},
    {"RoundToBytes", {}, {}, OpKind::kOther, 0, infer_round_to_bytes, evaluate_round_to_bytes},
    integer_product("ConvInteger"),
    integer_product("MatMulInteger"),
};

}  // namespace

ScaleLayout::ScaleLayout(const Attributes& attributes, const Shape& tensor, const Shape& scale) {
  if (element_count(scale) == 1) {
    inner = element_count(tensor);
    return;
  }
  static_cast<AxisSplit&>(*this) =
      split_at(tensor, scale_axis(attributes, static_cast<int>(tensor.size())));
  block = block_size(attributes);
}

int64_t ScaleLayout::index_for(int64_t element) const {
  const int64_t position = element / inner % size;
  if (block == 0) return position;
  return (element / inner / size * ceil_div(size, block) + position / block) * inner +
         element % inner;
}

IntegerRange quantized_range(DType dtype) {
  if (dtype == DType::kInt8) return {INT8_MIN, INT8_MAX};
  if (dtype == DType::kUint8) return {0, UINT8_MAX};
  if (dtype == DType::kInt16) return {INT16_MIN, INT16_MAX};
  if (dtype == DType::kUint16) return {0, UINT16_MAX};
  fail("quantized elements are {}, expected integers of 8 or 16 bits", dtype);
}

std::span<const Op> quantize_ops() { return kQuantizeOps; }

}  // namespace burnish
