// The maximum, the mean or a norm under a sliding window. Global pooling is a reduction: see
// reduce.cpp.
#include <algorithm>
#include <cmath>
#include <limits>

#include "base/math.h"
#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"
#include "ops/window.h"

namespace burnish {
namespace {

// A window that lies in the padding would have no maximum or mean.
void check_pads(const Attributes& attributes, const Ints& kernel) {
  const Ints pads = attributes.get<Ints>("pads", {});
  const Ints dilations = attributes.get<Ints>("dilations", Ints(kernel.size(), 1));
  for (size_t i = 0; i < pads.size(); ++i) {
    const size_t axis = i % kernel.size();
    if (pads[i] > (kernel[axis] - 1) * dilations[axis]) {
      fail("the pads {} must be smaller than the window {}", pads, kernel);
    }
  }
}

void infer_pool(const Inference& in, Accepts accepts) {
  const Ints& kernel = in.attributes().get<Ints>("kernel_shape");
  if (kernel.empty() || kernel.size() > kMaxRank) fail("kernel_shape has {} sizes", kernel.size());
  const int rank = static_cast<int>(kernel.size()) + 2;
  expect_rank(in, 0, rank);
  const Dims x = in[0].shape ? *in[0].shape : unknown_dims(rank);
  Dims shape = window_output(in.attributes(), {x.begin() + 2, x.end()}, kernel);
  check_pads(in.attributes(), kernel);
  shape.insert(shape.begin(), {x[0], x[1]});
  in.outputs[0] = {expect_dtype(in, 0, accepts), std::move(shape)};
}

void infer_max_pool(const Inference& in) {
  infer_pool(in, size_of(in[0].dtype) == 1 ? Accepts::kNumbers : Accepts::kFloats);
  read_flag(in.attributes(), "storage_order");
  if (in.outputs.size() > 1) in.outputs[1] = {DType::kInt64, in.outputs[0].shape};
}

double read_power(const Attributes& attributes) {
  const auto p = attributes.get<int64_t>("p", 2);
  if (p < 1) fail("p is {}, expected 1 or more", p);
  return static_cast<double>(p);
}

void infer_lp_pool(const Inference& in) {
  read_power(in.attributes());
  infer_pool(in, Accepts::kFloats);
}

void infer_average_pool(const Inference& in) {
  read_flag(in.attributes(), "count_include_pad");
  infer_pool(in, Accepts::kFloats);
}

// What the window covers at one output position.
struct Coverage {
  Ints inputs = {0};
  double padded_count = 1;
};

Coverage coverage(const Window& window, int64_t position, int64_t positions) {
  Coverage covered;
  for (const WindowAxis& axis : window) {
    positions /= axis.output;
    const int64_t start = position / positions % axis.output * axis.stride - axis.pad_begin;
    const Range padded = taps_within(axis, start, {-axis.pad_begin, axis.input + axis.pad_end});
    covered.padded_count *= static_cast<double>(padded.size());
    const Range taps = taps_within(axis, start, {0, axis.input});
    Ints refined;
    for (const int64_t outer : covered.inputs) {
      for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
        refined.push_back(outer * axis.input + start + tap * axis.dilation);
      }
    }
    covered.inputs = std::move(refined);
  }
  return covered;
}

// Sets each output to summarize(its input plane, what its window covers).
template <class Summarize>
void pool(const Evaluation& run, Tensor& output, const Summarize& summarize) {
  if (output.size() == 0) return;
  const Shape& x = run[0].shape();
  const Window window = resolve_window(run.attributes(), {x.begin() + 2, x.end()},
                                       run.attributes().get<Ints>("kernel_shape"));
  const int64_t area = split_at(x, 1).inner;
  const int64_t positions = split_at(output.shape(), 1).inner;
  const std::vector<double> inputs = to_doubles(run[0]);
  std::vector<double> results(output.size());
  for (int64_t position = 0; position < positions; ++position) {
    const Coverage covered = coverage(window, position, positions);
    for (int64_t plane = 0; plane < x[0] * x[1]; ++plane) {
      results[plane * positions + position] = summarize(&inputs[plane * area], covered);
    }
  }
  store(results, output);
}

// Where each window has its first maximum, counted over the whole input; -1 if it covers nothing.
void find_maxima(const Evaluation& run) {
  Tensor& indices = run.outputs[1];
  pool(run, indices, [](const double* plane, const Coverage& covered) {
    const auto best =
        std::ranges::max_element(covered.inputs, {}, [&](int64_t i) { return plane[i]; });
    return best == covered.inputs.end() ? -1 : static_cast<double>(*best);
  });
  if (indices.size() == 0) return;
  const Shape image(run[0].shape().begin() + 2, run[0].shape().end());
  Ints steps = strides_of(image);
  if (read_flag(run.attributes(), "storage_order")) {
    steps = strides_of(Shape(image.rbegin(), image.rend()));
    std::ranges::reverse(steps);
  }
  const Ints offsets = strided_offsets(image, steps);
  const int64_t positions = split_at(indices.shape(), 1).inner;
  for (int64_t i = 0; int64_t & index : indices.values<int64_t>()) {
    const int64_t plane = i++ / positions;
    if (index >= 0) index = plane * std::ssize(offsets) + offsets[index];
  }
}

void evaluate_max_pool(const Evaluation& run) {
  if (run.outputs.size() > 1) find_maxima(run);
  pool(run, run.outputs[0], [](const double* plane, const Coverage& covered) {
    double most = -std::numeric_limits<double>::infinity();
    for (const int64_t input : covered.inputs) most = greatest(most, plane[input]);
    return most;
  });
}

void evaluate_average_pool(const Evaluation& run) {
  const bool count_padding = read_flag(run.attributes(), "count_include_pad");
  pool(run, run.outputs[0], [&](const double* plane, const Coverage& covered) {
    double sum = 0;
    for (const int64_t input : covered.inputs) sum += plane[input];
    return sum /
           (count_padding ? covered.padded_count : static_cast<double>(covered.inputs.size()));
  });
}

void evaluate_lp_pool(const Evaluation& run) {
  const double p = read_power(run.attributes());
  pool(run, run.outputs[0], [&](const double* plane, const Coverage& covered) {
    double sum = 0;
    for (const int64_t input : covered.inputs) sum += std::pow(std::abs(plane[input]), p);
    return std::pow(sum, 1 / p);
  });
}

// The smallest input that a MaxPool turns into `pooled`.
Dims unpooled_shape(const Attributes& attributes, const Dims& pooled) {
  Dims shape = transposed_window_output(attributes, {pooled.begin() + 2, pooled.end()},
                                        attributes.get<Ints>("kernel_shape"));
  shape.insert(shape.begin(), {pooled[0], pooled[1]});
  return shape;
}

// Indices count within that smallest shape. A stated shape adds zeros at the ends.
void infer_max_unpool(const Inference& in) {
  in.outputs[0] = {expect_dtype(in, 0, Accepts::kFloats)};
  expect_min_rank(in, 0, 3);
  if (!in[0].shape) return;
  expect_tensor(in, 1, DType::kInt64, *in[0].shape);
  Dims shape = unpooled_shape(in.attributes(), *in[0].shape);
  if (in.has(2)) {
    expect_vector(in, 2, in[0].rank());
    const Dims stated = read_list(in, 2).sizes().value_or(unknown_dims(shape.size()));
    for (size_t i = 0; i < shape.size(); ++i) {
      if ((shape[i] - stated[i] - 1).is_nonnegative())
        fail("the output shape {} is smaller than {}", stated, shape);
    }
    shape = stated;
  }
  in.outputs[0].shape = std::move(shape);
}

void evaluate_max_unpool(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  const Shape smallest =
      to_constants(unpooled_shape(run.attributes(), to_dims(run[0].shape()))).value();
  const Ints offsets = strided_offsets(smallest, strides_of(output.shape()));
  fill(Tensor(output.dtype(), {}), output);
  for (int64_t i = 0; const int64_t index : run[1].values<int64_t>()) {
    if (index < 0 || index >= std::ssize(offsets))
      fail("the index {} is outside the shape {}", index, smallest);
    copy_elements(run[0], i++, output, offsets[index], 1);
  }
}

double pool_flops(const Inference& in) {
  const Ints& kernel = in.attributes().get<Ints>("kernel_shape");
  double flops = elements_of(in.outputs[0]);
  for (size_t i = 0; i < kernel.size(); ++i) {
    flops *= static_cast<double>(std::min(kernel[i], (*in[0].shape)[i + 2].value()));
  }
  return flops;
}

constexpr Op kPoolOps[] = {
    {"LpPool", {}, {}, OpKind::kOther, 0, infer_lp_pool, evaluate_lp_pool, pool_flops},
    {"MaxUnpool", {2, 3}, {}, OpKind::kOther, 0b100, infer_max_unpool, evaluate_max_unpool},
    {"MaxPool", {}, {1, 2}, OpKind::kOther, 0, infer_max_pool, evaluate_max_pool, pool_flops},
    {"AveragePool",
     {},
     {},
     OpKind::kOther,
     0,
     infer_average_pool,
     evaluate_average_pool,
     pool_flops},
};

}  // namespace

std::span<const Op> pool_ops() { return kPoolOps; }

}  // namespace burnish
