// Convolution of any number of spatial axes, and the operators that run its window backwards.
#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"
#include "ops/window.h"

namespace burnish {
namespace {

// Gives the number of output channels.
Dim check_channels(const Inference& in, const Dims& x, const Dims& w, bool transposed) {
  const auto groups = in.attributes().get<int64_t>("group", 1);
  if (groups < 1 || groups >= kBeyondAnySize) fail("group is {}, expected a count", groups);
  const Dim channels = w[1] * groups;
  const bool overflowed = w[1].is_constant() && !channels.is_constant();
  if (transposed) {
    unify(x[1], w[0], "the channels of the input and of the weights");
  } else if (overflowed || differ(x[1], channels)) {
    fail("the input has {} channels, but the weights expect {} in each of {} groups", x[1], w[1],
         groups);
  }
  if (w[0].is_constant() && w[0].value() % groups != 0) {
    fail("{} channels do not divide into {} groups", w[0], groups);
  }
  return transposed ? channels : w[0];
}

std::optional<Ints> kernel_shape(const Attributes& attributes, const Dims& kernel) {
  if (!attributes.has("kernel_shape")) return to_constants(kernel);
  const Ints& stated = attributes.get<Ints>("kernel_shape");
  bool agrees = stated.size() == kernel.size();
  for (size_t i = 0; agrees && i < stated.size(); ++i) agrees = !differ(stated[i], kernel[i]);
  if (!agrees) fail("kernel_shape is {}, but the weights have {}", stated, kernel);
  return stated;
}

template <bool kTransposed>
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
  const Dim filters = check_channels(in, x, w, kTransposed);
  expect_vector(in, 2, filters);
  const auto output = kTransposed ? transposed_window_output : window_output;
  const std::optional<Ints> kernel = kernel_shape(in.attributes(), {w.begin() + 2, w.end()});
  Dims shape =
      kernel ? output(in.attributes(), {x.begin() + 2, x.end()}, *kernel) : unknown_dims(rank - 2);
  shape.insert(shape.begin(), {x[0], filters});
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

void scatter_add(const double* values, const Ints& targets, double* plane) {
  for (size_t i = 0; i < targets.size(); ++i) {
    if (targets[i] >= 0) plane[targets[i]] += values[i];
  }
}

// The mirror image: each tap's weights times the inputs are added to the outputs under it.
void scatter_taps(const Evaluation& run, std::vector<double>& sums) {
  const Shape& x = run[0].shape();
  const Shape& w = run[1].shape();
  const Window window = resolve_transposed_window(run.attributes(), {x.begin() + 2, x.end()},
                                                  {w.begin() + 2, w.end()});
  const auto groups = run.attributes().get<int64_t>("group", 1);
  const int64_t area = split_at(run.outputs[0].shape(), 1).inner;
  const int64_t taps = split_at(w, 1).inner;
  const MatrixSizes sizes = {1, w[0] / groups, split_at(x, 1).inner};
  const std::vector<double> inputs = to_doubles(run[0]);
  const std::vector<double> weights = to_doubles(run[1]);
  std::vector<double> factors(sizes.depth);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Ints targets = tap_sources(window, tap, taps);
    for (int64_t plane = 0; plane < x[0] * groups * w[1]; ++plane) {
      const int64_t block = plane / w[1];
      for (int64_t i = 0; i < sizes.depth; ++i) {
        factors[i] =
            weights[((block % groups * sizes.depth + i) * w[1] + plane % w[1]) * taps + tap];
      }
      std::vector<double> shares(sizes.columns);
      multiply_add(factors.data(), &inputs[block * sizes.depth * sizes.columns], shares.data(),
                   sizes);
      scatter_add(shares.data(), targets, &sums[plane * area]);
    }
  }
}

template <void (*kAddTaps)(const Evaluation&, std::vector<double>&)>
void evaluate_conv(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  if (output.size() == 0) return;
  std::vector<double> sums =
      run.has(2) ? load_per_channel(run[2], output.shape()) : std::vector<double>(output.size());
  if (run[1].size() > 0) kAddTaps(run, sums);
  store(sums, output);
}

double elements_per_filter(const Type& weights) {
  return elements_of({weights.dtype, Dims(weights.shape->begin() + 1, weights.shape->end())});
}

double conv_flops(const Inference& in) {
  return 2 * elements_of(in.outputs[0]) * elements_per_filter(in[1]);
}

double conv_transpose_flops(const Inference& in) {
  return 2 * elements_of(in[0]) * elements_per_filter(in[1]);
}

// The inputs are [batch, channel * tap, window position], the image's sizes and the window's.
void infer_col2im(const Inference& in) {
  in.outputs[0] = {expect_dtype(in, 0, Accepts::kNumbers)};
  expect_rank(in, 0, 3);
  std::optional<Dims> shape = read_list(in, 1).sizes();
  const std::optional<Ints> block = read_list(in, 2).numbers();
  if (!shape) return;
  const Dims x = in[0].shape ? *in[0].shape : unknown_dims(3);
  Dim channels = Dim::unknown();
  if (block) {
    const Dims positions = window_output(in.attributes(), *shape, *block);
    unify(x[2], product(positions), "the numbers of columns and of window positions");
    const int64_t taps = element_count(*block);
    channels = floor_div(x[1], taps);
    if (x[1].is_constant() && x[1].value() % taps != 0)
      fail("{} rows do not divide into blocks of {}", x[1], *block);
  }
  shape->insert(shape->begin(), {x[0], channels});
  in.outputs[0].shape = std::move(shape);
}

void evaluate_col2im(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  if (output.size() == 0) return;
  const Ints block = to_ints(run[2]);
  const Window window = resolve_window(run.attributes(), to_ints(run[1]), block);
  const int64_t taps = element_count(block);
  const int64_t area = split_at(output.shape(), 1).inner;
  const std::vector<double> columns = to_doubles(run[0]);
  std::vector<double> sums(output.size());
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Ints targets = tap_sources(window, tap, taps);
    for (int64_t plane = 0; plane < output.size() / area; ++plane) {
      scatter_add(&columns[(plane * taps + tap) * targets.size()], targets, &sums[plane * area]);
    }
  }
  store(sums, output);
}

constexpr Op kConvOps[] = {
    {"Conv",
     {2, 3},
     {},
     OpKind::kOther,
     0,
     infer_conv<false>,
     evaluate_conv<accumulate_taps>,
     conv_flops},
    {"ConvTranspose",
     {2, 3},
     {},
     OpKind::kOther,
     0,
     infer_conv<true>,
     evaluate_conv<scatter_taps>,
     conv_transpose_flops},
    {"Col2Im", {3, 3}, {}, OpKind::kOther, 0b110, infer_col2im, evaluate_col2im},
};

}  // namespace

std::span<const Op> conv_ops() { return kConvOps; }

}  // namespace burnish
