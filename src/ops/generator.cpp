// Operators that turn sizes into elements, and elements into tensors of that size.
#include <algorithm>
#include <cmath>

#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

// The part of `shape` that a Shape node asks for.
template <class Sizes>
Sizes queried(const Attributes& attributes, const Sizes& shape) {
  const int64_t rank = std::ssize(shape);
  const SliceAxis part = slice_axis(rank, attributes.get<int64_t>("start", 0),
                                    attributes.get<int64_t>("end", rank), 1);
  return {shape.begin() + part.start, shape.begin() + part.start + part.count};
}

void infer_shape(const Inference& in) {
  if (!in[0].shape) {
    in.outputs[0] = {DType::kInt64, unknown_dims(1)};
    return;
  }
  const Dims sizes = queried(in.attributes(), *in[0].shape);
  in.outputs[0] = {DType::kInt64, Dims{std::ssize(sizes)}, sizes};
}

void evaluate_shape(const Evaluation& run) {
  store(queried(run.attributes(), run[0].shape()), run.outputs[0]);
}

void infer_size(const Inference& in) {
  in.outputs[0] = {DType::kInt64, Dims(),
                   Dims{in[0].shape ? product(*in[0].shape) : Dim::unknown()}};
}

void evaluate_size(const Evaluation& run) { store(Ints{run[0].size()}, run.outputs[0]); }

Tensor fill_value(const Attributes& attributes) {
  if (!attributes.has("value")) return {DType::kFloat32, {}};
  const auto& value = attributes.get<Tensor>("value");
  if (value.size() != 1) fail("value has {} elements, expected one", value.size());
  return value.reshaped({});
}

void infer_constant_of_shape(const Inference& in) {
  const Type value = type_of(fill_value(in.attributes()));
  Type& output = in.outputs[0];
  output = {value.dtype, read_list(in, 0).sizes()};
  if (value.contents) output.contents = repeated_contents(value.contents->front(), output);
}

void evaluate_constant_of_shape(const Evaluation& run) {
  fill(fill_value(run.attributes()), run.outputs[0]);
}

Dim float_range_length(const Inference& in) {
  if (!in.constant(0) || !in.constant(1) || !in.constant(2)) return Dim::unknown();
  const auto number = [&](size_t index) { return to_doubles(*in.constant(index))[0]; };
  if (number(2) == 0) fail("delta is zero");
  const double length = greatest(std::ceil((number(1) - number(0)) / number(2)), 0.0);
  if (!(length < static_cast<double>(kBeyondAnySize))) {
    fail("the range from {} to {} by {} has too many elements", number(0), number(1), number(2));
  }
  return static_cast<int64_t>(length);
}

// How many steps of `stride` start in [low, high).
Dim count_steps(const Dim& low, const Dim& high, const Dim& stride) {
  if (low.is_constant() && high.is_constant() && stride.is_constant()) {
    if (high.value() <= low.value()) return 0;
    const uint64_t span = wrapping(high.value()) - wrapping(low.value());
    const uint64_t count = (span - 1) / wrapping(stride.value()) + 1;
    return static_cast<int64_t>(std::min<uint64_t>(count, kBeyondAnySize));
  }
  const std::optional<Dim> span = exact_difference(high, low);
  return span ? floor_div(max(*span, 0) + stride - 1, stride) : Dim::unknown();
}

Dim integer_range_length(const Inference& in) {
  const std::optional<Dims> start = known_elements(in, 0);
  const std::optional<Dims> limit = known_elements(in, 1);
  const std::optional<Dims> delta = known_elements(in, 2);
  if (!start || !limit || !delta) return Dim::unknown();
  const Dim& step = delta->front();
  if (step == 0) fail("delta is zero");
  if (step.is_nonnegative()) return count_steps(start->front(), limit->front(), step);
  if (!step.is_constant()) return Dim::unknown();
  return count_steps(limit->front(), start->front(), 0 - step);
}

void infer_range(const Inference& in) {
  const DType dtype = in[0].dtype;
  if (!is_float(dtype) && dtype != DType::kInt16) expect_dtype(in, 0, Accepts::kIndices);
  for (size_t i = 0; i < 3; ++i) expect_scalar(in, i, dtype);
  in.outputs[0] = {dtype,
                   Dims{is_float(dtype) ? float_range_length(in) : integer_range_length(in)}};
}

void evaluate_range(const Evaluation& run) {
  visit_wide(run[0].dtype(), [&]<class T>(T) {
    const T start = load<T>(run[0])[0];
    const T delta = load<T>(run[2])[0];
    std::vector<T> values(run.outputs[0].size());
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = plus(start, times(static_cast<T>(i), delta));
    store(values, run.outputs[0]);
  });
}

constexpr Op kGeneratorOps[] = {
    {"Shape", {}, {}, OpKind::kShapeQuery, 0, infer_shape, evaluate_shape, no_flops},
    {"Size", {}, {}, OpKind::kShapeQuery, 0, infer_size, evaluate_size, no_flops},
    {"ConstantOfShape",
     {},
     {},
     OpKind::kOther,
     0b1,
     infer_constant_of_shape,
     evaluate_constant_of_shape,
     no_flops},
    {"Range", {3, 3}, {}, OpKind::kOther, 0b111, infer_range, evaluate_range},
};

}  // namespace

std::span<const Op> generator_ops() { return kGeneratorOps; }

}  // namespace burnish
