// The maximum or the mean under a sliding window. Global pooling is a reduction: see reduce.cpp.
#include <algorithm>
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
}

void infer_average_pool(const Inference& in) {
  read_flag(in.attributes(), "count_include_pad");
  infer_pool(in, Accepts::kFloats);
}

// The taps of a window that starts at `start` which fall in [low, high).
Range taps_within(const WindowAxis& axis, int64_t start, int64_t low, int64_t high) {
  const auto taps_before = [&](int64_t position) {
    return std::min(ceil_div(std::max<int64_t>(position - start, 0), axis.dilation), axis.kernel);
  };
  return {taps_before(low), taps_before(high)};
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
    const Range padded = taps_within(axis, start, -axis.pad_begin, axis.input + axis.pad_end);
    covered.padded_count *= static_cast<double>(padded.size());
    const Range taps = taps_within(axis, start, 0, axis.input);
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
void pool(const Evaluation& run, const Summarize& summarize) {
  Tensor& output = run.outputs[0];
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

void evaluate_max_pool(const Evaluation& run) {
  pool(run, [](const double* plane, const Coverage& covered) {
    double most = -std::numeric_limits<double>::infinity();
    for (const int64_t input : covered.inputs) most = greatest(most, plane[input]);
    return most;
  });
}

void evaluate_average_pool(const Evaluation& run) {
  const bool count_padding = read_flag(run.attributes(), "count_include_pad");
  pool(run, [&](const double* plane, const Coverage& covered) {
    double sum = 0;
    for (const int64_t input : covered.inputs) sum += plane[input];
    return sum /
           (count_padding ? covered.padded_count : static_cast<double>(covered.inputs.size()));
  });
}

double pool_flops(const Inference& in) {
  const Ints& kernel = in.attributes().get<Ints>("kernel_shape");
  double flops = elements_of(in.outputs[0]);
  for (size_t i = 0; i < kernel.size(); ++i) {
    flops *= static_cast<double>(std::min(kernel[i], (*in[0].shape)[i + 2].value()));
  }
  return flops;
}

constexpr Op kOps[] = {
    {"MaxPool", {}, {}, OpKind::kOther, 0, infer_max_pool, evaluate_max_pool, pool_flops},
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

std::span<const Op> pool_ops() { return kOps; }

}  // namespace burnish
