// Convolution of any number of spatial axes.
#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"
#include "ops/window.h"

namespace burnish {
namespace {

void check_channels(const Inference& in, const Dims& x, const Dims& w) {
  const auto groups = in.attributes().get<int64_t>("group", 1);
  if (groups < 1 || groups >= kBeyondAnySize) fail("group is {}, expected a count", groups);
  const Dim channels = w[1] * groups;
  const bool overflowed = w[1].is_constant() && !channels.is_constant();
  if (overflowed || differ(x[1], channels)) {
    fail("the input has {} channels, but the weights expect {} in each of {} groups", x[1], w[1],
         groups);
  }
  if (w[0].is_constant() && w[0].value() % groups != 0) {
    fail("{} output channels do not divide into {} groups", w[0], groups);
  }
  expect_vector(in, 2, w[0]);
}

std::optional<Ints> kernel_shape(const Attributes& attributes, const Dims& kernel) {
  if (!attributes.has("kernel_shape")) return to_constants(kernel);
  const Ints& stated = attributes.get<Ints>("kernel_shape");
  bool agrees = stated.size() == kernel.size();
  for (size_t i = 0; agrees && i < stated.size(); ++i) agrees = !differ(stated[i], kernel[i]);
  if (!agrees) fail("kernel_shape is {}, but the weights have {}", stated, kernel);
  return stated;
}

void infer_conv(const Inference& in) {
  in.outputs[0] = {common_dtype(in, Accepts::kFloats)};
  if (read_flag(in.attributes(), "ceil_mode")) fail("a convolution has no ceil_mode");
  expect_min_rank(in, 0, 3);
  expect_min_rank(in, 1, 3);
  const int rank = in[0].shape ? in[0].rank() : in[1].rank();
  if (rank < 0) return;
  expect_rank(in, 1, rank);
  const Dims x = in[0].shape ? *in[0].shape : unknown_dims(rank);
  const Dims w = in[1].shape ? *in[1].shape : unknown_dims(rank);
  check_channels(in, x, w);
  const std::optional<Ints> kernel = kernel_shape(in.attributes(), {w.begin() + 2, w.end()});
  Dims shape = kernel ? window_output(in.attributes(), {x.begin() + 2, x.end()}, *kernel)
                      : unknown_dims(rank - 2);
  shape.insert(shape.begin(), {x[0], w[0]});
  in.outputs[0].shape = std::move(shape);
}

// For each output position, the input position under one tap of the kernel; -1 in the padding.
Ints tap_sources(const Window& window, int64_t tap, int64_t taps) {
  Ints sources = {0};
  for (const WindowAxis& axis : window) {
    taps /= axis.kernel;
    const int64_t shift = tap / taps % axis.kernel * axis.dilation - axis.pad_begin;
    Ints refined;
    for (const int64_t outer : sources) {
      for (int64_t i = 0; i < axis.output; ++i) {
        const int64_t position = i * axis.stride + shift;
        const bool inside = outer >= 0 && position >= 0 && position < axis.input;
        refined.push_back(inside ? outer * axis.input + position : -1);
      }
    }
    sources = std::move(refined);
  }
  return sources;
}

// Adds each tap's share: in each group, its weights times the inputs under it.
void accumulate_taps(const Evaluation& run, std::vector<double>& sums) {
  const Shape& x = run[0].shape();
  const Shape& w = run[1].shape();
  const Window window =
      resolve_window(run.attributes(), {x.begin() + 2, x.end()}, {w.begin() + 2, w.end()});
  const auto groups = run.attributes().get<int64_t>("group", 1);
  const int64_t area = split_at(x, 1).inner;
  const int64_t taps = split_at(w, 1).inner;
  const MatrixSizes sizes = {w[0] / groups, w[1], split_at(run.outputs[0].shape(), 1).inner};
  const std::vector<double> inputs = to_doubles(run[0]);
  const std::vector<double> weights = to_doubles(run[1]);
  std::vector<double> factors(w[0] * w[1]);
  std::vector<double> patch(element_count(Shape{sizes.depth, sizes.columns}));
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Ints sources = tap_sources(window, tap, taps);
    for (size_t i = 0; i < factors.size(); ++i) factors[i] = weights[i * taps + tap];
    for (int64_t block = 0; block < x[0] * groups; ++block) {
      auto target = patch.begin();
      for (int64_t plane = block * w[1]; plane < (block + 1) * w[1]; ++plane) {
        for (const int64_t source : sources)
          *target++ = source < 0 ? 0 : inputs[plane * area + source];
      }
      multiply_add(&factors[block % groups * sizes.rows * sizes.depth], patch.data(),
                   &sums[block * sizes.rows * sizes.columns], sizes);
    }
  }
}

void evaluate_conv(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  if (output.size() == 0) return;
  std::vector<double> sums(output.size());
  if (run.has(2)) {
    Shape per_channel(output.rank() - 1, 1);
    per_channel[0] = run[2].size();
    sums = load<double>(run[2].reshaped(per_channel), output.shape());
  }
  if (run[1].size() > 0) accumulate_taps(run, sums);
  store(sums, output);
}

double conv_flops(const Inference& in) {
  const Dims& w = *in[1].shape;
  return 2 * elements_of(in.outputs[0]) * elements_of({in[1].dtype, Dims(w.begin() + 1, w.end())});
}

constexpr Op kOps[] = {
    {"Conv", {2, 3}, {}, OpKind::kOther, 0, infer_conv, evaluate_conv, conv_flops},
};

}  // namespace

std::span<const Op> conv_ops() { return kOps; }

}  // namespace burnish
