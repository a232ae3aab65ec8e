// Operators that read an image between its pixels, at positions that are data.
#include "ops/sampling.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/fuzzing.h"
#include "ops/compute.h"
#include "ops/families.h"
#include "ops/resize.h"
#include "ops/rules.h"
#include "ops/window.h"

namespace burnish {
namespace {

using Taps = std::vector<Tap>;

// Extends a sample by one more axis, of `size` pixels.
Taps cross(const Taps& outer, const AxisTaps& inner, int64_t size) {
  Taps taps;
  for (const Tap& a : outer) {
    for (const Tap& b : inner) taps.push_back({a.pixel * size + b.pixel, a.weight * b.weight});
  }
  return taps;
}

double sample(const Taps& taps, const double* plane) {
  double sum = 0;
  for (const Tap& tap : taps) sum += tap.weight * plane[tap.pixel];
  return sum;
}

void infer_grid_sample(const Inference& in) {
  const GridSampler checked(in.attributes());
  in.outputs[0] = {expect_dtype(in, 0, Accepts::kNumbers)};
  expect_dtype(in, 1, Accepts::kFloats);
  expect_min_rank(in, 0, 3);
  if (!in[0].shape || !in[1].shape) return;
  expect_rank(in, 1, in[0].rank());
  Dims shape = *in[1].shape;
  unify(shape.back(), in[0].rank() - 2, "the grid's coordinates and the image's axes");
  shape.pop_back();
  shape[0] = unify(shape[0], (*in[0].shape)[0], "the batch sizes");
  shape.insert(shape.begin() + 1, (*in[0].shape)[1]);
  in.outputs[0].shape = std::move(shape);
}

void evaluate_grid_sample(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  if (output.size() == 0) return;
  const GridSampler sampler(run.attributes());
  const Shape& shape = run[0].shape();
  const int64_t axes = run[0].rank() - 2;
  const int64_t area = split_at(shape, 1).inner;
  const auto [batch, channels, points] = split_at(output.shape(), 1);
  const std::vector<double> x = to_doubles(run[0]);
  const std::vector<float> grid = load<float>(run[1]);
  std::vector<double> y(output.size());
  for (int64_t point = 0; point < batch * points; ++point) {
    Taps taps(1);
    for (int64_t axis = 0; axis < axes; ++axis) {
      // The grid lists the last axis first.
      const int64_t size = shape[2 + axis];
      const double position = sampler.position(grid[(point + 1) * axes - 1 - axis], size);
      taps = cross(taps, sampler.taps(position, size), size);
    }
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t plane = point / points * channels + channel;
      y[plane * points + point % points] = sample(taps, x.data() + plane * area);
    }
  }
  store(y, output);
}

void infer_affine_grid(const Inference& in) {
  read_flag(in.attributes(), "align_corners");
  const DType dtype = expect_dtype(in, 0, Accepts::kFloats);
  in.outputs[0] = {dtype};
  std::optional<Dims> shape = read_list(in, 1).sizes();
  if (!shape) return;
  const int64_t axes = std::ssize(*shape) - 2;
  if (axes != 2 && axes != 3) fail("the size has {} numbers, expected 4 or 5", shape->size());
  expect_tensor(in, 0, dtype, {shape->front(), axes, axes + 1});
  shape->erase(shape->begin() + 1);
  shape->emplace_back(axes);
  in.outputs[0].shape = std::move(shape);
}

void evaluate_affine_grid(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  const double margin = read_flag(run.attributes(), "align_corners") ? 0 : 0.5;
  const int64_t axes = output.shape().back();
  const std::vector<double> theta = to_doubles(run[0]);
  std::vector<double> grid(output.size());
  std::vector<double> point(axes + 1, 1);
  for (int64_t first = 0; first < output.size(); first += axes) {
    int64_t rest = first / axes;
    for (int64_t i = 0; i < axes; ++i) {
      const int64_t size = output.shape()[axes - i];
      const double span = static_cast<double>(size - 1) + 2 * margin;
      point[i] = span == 0 ? -1 : 2 * (static_cast<double>(rest % size) + margin) / span - 1;
      rest /= size;
    }
    multiply_add(&theta[rest * axes * (axes + 1)], point.data(), &grid[first], {axes, axes + 1, 1});
  }
  store(grid, output);
}

void infer_roi_align(const Inference& in) {
  const RoiSettings settings(in.attributes());
  const DType dtype = expect_dtype(in, 0, Accepts::kFloats);
  expect_rank(in, 0, 4);
  expect_rank(in, 1, 2);
  const Dim regions = in[1].shape ? in[1].shape->front() : Dim::unknown();
  expect_tensor(in, 1, dtype, {regions, 4});
  expect_tensor(in, 2, DType::kInt64, {regions});
  const Dim channels = in[0].shape ? (*in[0].shape)[1] : Dim::unknown();
  in.outputs[0] = {dtype, Dims{regions, channels, settings.height, settings.width}};
}

// The standard's maximum is over the weighted pixels, not over the samples that they add up to.
double pool_samples(const std::vector<Taps>& samples, const double* plane, bool takes_max) {
  if (samples.empty()) return 0;
  double sum = 0;
  double most = -std::numeric_limits<double>::infinity();
  for (const Taps& taps : samples) {
    sum += sample(taps, plane);
    if (taps.empty()) most = greatest(most, 0.0);
    for (const Tap& tap : taps) most = greatest(most, tap.weight * plane[tap.pixel]);
  }
  return takes_max ? most : sum / static_cast<double>(samples.size());
}

void evaluate_roi_align(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  if (output.size() == 0) return;
  const RoiSettings settings(run.attributes());
  const Shape& shape = run[0].shape();
  const int64_t bins = settings.height * settings.width;
  const std::vector<double> x = to_doubles(run[0]);
  const std::vector<float> boxes = load<float>(run[1]);
  std::vector<double> y(output.size());
  for (int64_t region = 0; region < run[2].size(); ++region) {
    const int64_t image = run[2].values<int64_t>()[region];
    check_roi_image(image, shape[0]);
    const auto [rows, columns] = settings.axes(&boxes[4 * region], shape[2], shape[3]);
    for (int64_t bin = 0; bin < bins; ++bin) {
      std::vector<Taps> samples;
      for (int i = 0; i < rows.samples * columns.samples; ++i) {
        const Taps row =
            cross(Taps(1), rows.taps(bin / settings.width, i / columns.samples), shape[2]);
        samples.push_back(
            cross(row, columns.taps(bin % settings.width, i % columns.samples), shape[3]));
      }
      for (int64_t channel = 0; channel < shape[1]; ++channel) {
        const double* plane = x.data() + (image * shape[1] + channel) * shape[2] * shape[3];
        y[(region * shape[1] + channel) * bins + bin] =
            pool_samples(samples, plane, settings.takes_max);
      }
    }
  }
  store(y, output);
}

// The inputs are x, the weights, the offsets, the bias and the mask.
void infer_deform_conv(const Inference& in) {
  const DType dtype = common_dtype(in, Accepts::kFloats);
  const Type* types[] = {in.inputs[0], in.inputs[1], in.has(3) ? in.inputs[3] : nullptr};
  const Tensor* constants[3] = {};
  find_op("Conv")->infer({in.node, types, constants, in.outputs});
  if (!in[0].shape || !in[1].shape) return;
  const auto groups = in.attributes().get<int64_t>("offset_group", 1);
  const Dim& channels = (*in[0].shape)[1];
  if (groups < 1 || groups >= kBeyondAnySize ||
      (channels.is_constant() && (channels == 0 || channels.value() % groups != 0))) {
    fail("{} channels do not divide into {} offset groups", channels, groups);
  }
  Dims shape = in.outputs[0].shape.value();
  shape[1] = groups * product({in[1].shape->begin() + 2, in[1].shape->end()});
  expect_tensor(in, 4, dtype, shape);
  shape[1] = shape[1] * (in[0].rank() - 2);
  expect_tensor(in, 2, dtype, shape);
}

// The samples under each tap of the kernel, as [batch, channel, tap, output position].
std::vector<double> deformed_patches(const Evaluation& run, int64_t taps, int64_t positions) {
  const Shape& shape = run[0].shape();
  const Shape& w = run[1].shape();
  const Window window =
      resolve_window(run.attributes(), {shape.begin() + 2, shape.end()}, {w.begin() + 2, w.end()});
  const GridSampler sampler({});
  const auto groups = run.attributes().get<int64_t>("offset_group", 1);
  const int64_t channels = shape[1] / groups;
  const int64_t area = split_at(shape, 1).inner;
  const std::vector<double> x = to_doubles(run[0]);
  const std::vector<double> offsets = to_doubles(run[2]);
  const std::vector<double> mask =
      run.has(4) ? to_doubles(run[4]) : std::vector<double>(offsets.size() / window.size(), 1);
  std::vector<double> patches(element_count(Shape{shape[0], shape[1], taps, positions}));
  for (int64_t index = 0; index < std::ssize(mask); ++index) {
    const int64_t tap = index / positions;
    Taps reads = {{0, mask[index]}};
    int64_t offset = tap * std::ssize(window) * positions + index % positions;
    int64_t inner_taps = taps;
    int64_t inner_positions = positions;
    for (const WindowAxis& axis : window) {
      inner_taps /= axis.kernel;
      inner_positions /= axis.output;
      const int64_t pixel = index / inner_positions % axis.output * axis.stride - axis.pad_begin +
                            tap / inner_taps % axis.kernel * axis.dilation;
      reads = cross(reads, sampler.taps(static_cast<double>(pixel) + offsets[offset], axis.input),
                    axis.input);
      offset += positions;
    }
    for (int64_t plane = tap / taps * channels; plane < (tap / taps + 1) * channels; ++plane) {
      patches[plane * taps * positions + index % (taps * positions)] =
          sample(reads, &x[plane * area]);
    }
  }
  return patches;
}

void evaluate_deform_conv(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  if (output.size() == 0) return;
  const auto [batch, filters, positions] = split_at(output.shape(), 1);
  const auto groups = run.attributes().get<int64_t>("group", 1);
  const MatrixSizes sizes = {filters / groups, run[1].size() / filters, positions};
  const std::vector<double> patches =
      deformed_patches(run, split_at(run[1].shape(), 1).inner, positions);
  const std::vector<double> weights = to_doubles(run[1]);
  std::vector<double> sums =
      run.has(3) ? load_per_channel(run[3], output.shape()) : std::vector<double>(output.size());
  for (int64_t block = 0; block < batch * groups; ++block) {
    multiply_add(&weights[block % groups * sizes.rows * sizes.depth],
                 &patches[block * sizes.depth * positions], &sums[block * sizes.rows * positions],
                 sizes);
  }
  store(sums, output);
}

double deform_conv_flops(const Inference& in) { return find_op("Conv")->flops(in); }

constexpr Op kSamplingOps[] = {
    {"GridSample", {2, 2}, {}, OpKind::kOther, 0, infer_grid_sample, evaluate_grid_sample},
    {"AffineGrid", {2, 2}, {}, OpKind::kOther, 0b10, infer_affine_grid, evaluate_affine_grid},
    {"RoiAlign", {3, 3}, {}, OpKind::kOther, 0, infer_roi_align, evaluate_roi_align},
    {"DeformConv",
     {3, 5},
     {},
     OpKind::kOther,
     0,
     infer_deform_conv,
     evaluate_deform_conv,
     deform_conv_flops},
};

}  // namespace

GridSampler::GridSampler(const Attributes& attributes)
    : mode_(static_cast<Mode>(read_choice(attributes, "mode", {"linear", "nearest", "cubic"}))),
      padding_(static_cast<Padding>(
          read_choice(attributes, "padding_mode", {"zeros", "border", "reflection"}))),
      align_corners_(read_flag(attributes, "align_corners")) {}

// In float, as which pixel is the nearest can hang on the last bit.
double GridSampler::position(float x, int64_t size) const {
  const auto pixels = static_cast<float>(size);
  return align_corners_ ? (x + 1) / 2 * (pixels - 1) : ((x + 1) * pixels - 1) / 2;
}

AxisTaps GridSampler::taps(double position, int64_t size) const {
  AxisTaps taps;
  const auto add = [&](double pixel, double weight) {
    pixel = padded(pixel, size);
    if (pixel >= 0 && pixel < static_cast<double>(size))
      taps.add(static_cast<int64_t>(pixel), weight);
  };
  const double x = mode_ == Mode::kCubic ? position : padded(position, size);
  const double left = std::floor(x);
  if (mode_ == Mode::kNearest) {
    add(std::nearbyint(x), 1);
  } else if (mode_ == Mode::kCubic) {
    for (const int i : {-1, 0, 1, 2}) add(left + i, cubic_weight(std::abs(left + i - x), -0.75));
  } else {
    add(left, 1 - (x - left));
    add(left + 1, x - left);
  }
  return taps;
}

double GridSampler::padded(double position, int64_t size) const {
  if (padding_ == Padding::kZeros || size == 0) return position;
  const auto last = static_cast<double>(size - 1);
  const double margin = align_corners_ ? 0 : 0.5;
  if (padding_ == Padding::kReflection && last > 0 && (position < 0 || position > last)) {
    position = std::abs(std::remainder(position + margin, 2 * (last + 2 * margin))) - margin;
  }
  return std::clamp(position, 0.0, last);
}

AxisTaps RoiAxis::taps(int64_t bin, int sample) const {
  const double x = start + (static_cast<double>(bin) + (sample + 0.5) / samples) * step;
  const auto last = static_cast<double>(size - 1);
  AxisTaps taps;
  if (size == 0 || !(x >= -1 && x <= last + 1)) return taps;
  const double inside = std::clamp(x, 0.0, last);
  const auto left = static_cast<int64_t>(inside);
  const double share = inside - static_cast<double>(left);
  taps.add(left, 1 - share);
  taps.add(std::min(left + 1, size - 1), share);
  return taps;
}

RoiSettings::RoiSettings(const Attributes& attributes)
    : takes_max(read_choice(attributes, "mode", {"avg", "max"}) == 1),
      half_pixel(read_choice(attributes, "coordinate_transformation_mode",
                             {"half_pixel", "output_half_pixel"}) == 0),
      height(attributes.get<int64_t>("output_height", 1)),
      width(attributes.get<int64_t>("output_width", 1)),
      samples(attributes.get<int64_t>("sampling_ratio", 0)),
      scale(attributes.get<float>("spatial_scale", 1)) {
  if (height < 1 || width < 1) fail("the output is {} by {}, expected counts", height, width);
}

std::array<RoiAxis, 2> RoiSettings::axes(const float* box, int64_t image_height,
                                         int64_t image_width) const {
  constexpr double kMaxSamples = work_limit(1 << 10);
  const float shift = half_pixel ? 0.5F : 0;
  const auto axis = [&](float begin, float end, int64_t bins, int64_t size) {
    const float start = begin * scale - shift;
    const float length = end * scale - shift - start;
    const double step = (half_pixel ? length : std::max(length, 1.0F)) / static_cast<float>(bins);
    const double each = samples > 0 ? static_cast<double>(samples) : std::max(std::ceil(step), 0.0);
    if (!(each <= kMaxSamples))
      fail("a region needs {} samples across a bin, above the limit of {}", each, kMaxSamples);
    return RoiAxis{start, step, static_cast<int>(each), size};
  };
  return {axis(box[1], box[3], height, image_height), axis(box[0], box[2], width, image_width)};
}

void check_roi_image(int64_t image, int64_t batch) {
  if (image < 0 || image >= batch)
    fail("a region is in image {}, but the batch has {}", image, batch);
}

std::span<const Op> sampling_ops() { return kSamplingOps; }

}  // namespace burnish
