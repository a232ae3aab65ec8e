#include "ops/resize.h"

#include <algorithm>
#include <cmath>

#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

constexpr size_t kRoi = 1;
constexpr size_t kScales = 2;
constexpr size_t kSizes = 3;
// Positions are computed in float, which tells neighbours apart only this far.
constexpr int64_t kMaxSize = int64_t{1} << 24;

enum class Mode : uint8_t { kNearest, kLinear, kCubic };
enum class Mapping : uint8_t {
  kHalfPixel,
  kSymmetric,
  kPytorch,
  kAlignCorners,
  kAsymmetric,
  kCrop,
  kTfNearest
};
enum class Rounding : uint8_t { kHalfDown, kHalfUp, kFloor, kCeil };
enum class Aspect : uint8_t { kStretch, kNotLarger, kNotSmaller };

struct ResizeSettings {
  explicit ResizeSettings(const Attributes& attributes)
      : mode(static_cast<Mode>(read_choice(attributes, "mode", {"nearest", "linear", "cubic"}))),
        mapping(static_cast<Mapping>(read_choice(
            attributes, "coordinate_transformation_mode",
            {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
             "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"}))),
        rounding(static_cast<Rounding>(
            read_choice(attributes, "nearest_mode",
                        {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}))),
        aspect(static_cast<Aspect>(read_choice(attributes, "keep_aspect_ratio_policy",
                                               {"stretch", "not_larger", "not_smaller"}))),
        antialias(read_flag(attributes, "antialias")),
        exclude_outside(read_flag(attributes, "exclude_outside")),
        cubic_a(attributes.get<float>("cubic_coeff_a", -0.75F)) {}

  Mode mode;
  Mapping mapping;
  Rounding rounding;
  Aspect aspect;
  bool antialias;
  bool exclude_outside;
  double cubic_a;
};

Ints listed_axes(const Attributes& attributes, int rank) {
  return normalize_axes(attributes.get<Ints>("axes", all_axes(rank)), rank);
}

// What happens to one axis. Floats, as in the engines that models were checked with: which pixel is
// the nearest can hang on the last bit.
struct Stretch {
  int64_t input = 0;
  int64_t output = 0;
  float scale = 1;
  float roi_begin = 0;
  float roi_end = 1;
};

int64_t checked_size(float size) {
  if (!(size <= kMaxSize))
    fail("an axis would get {} elements, above the limit of {}", size, kMaxSize);
  return static_cast<int64_t>(size);
}

Dim scaled_size(const Dim& size, float scale) {
  if (!(scale > 0)) fail("a scale is {}, expected a positive number", scale);
  if (scale == 1) return size;
  if (size.is_constant()) return checked_size(static_cast<float>(size.value()) * scale);
  if (scale == std::floor(scale)) return size * checked_size(scale);
  for (const int64_t divisor : {2, 4, 8, 16, 32}) {
    if (scale * static_cast<float>(divisor) == 1) return floor_div(size, divisor);
  }
  return Dim::unknown();
}

std::vector<Stretch> stretches_to(const Shape& inputs, const Ints& sizes, Aspect aspect) {
  std::vector<Stretch> stretches;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const auto size = static_cast<float>(sizes[i]);
    if (size < 0) fail("the sizes {} are negative", sizes);
    if (sizes[i] != inputs[i]) checked_size(size);
    stretches.push_back(
        {inputs[i], sizes[i], inputs[i] == 0 ? 1 : size / static_cast<float>(inputs[i])});
  }
  if (aspect == Aspect::kStretch || stretches.empty()) return stretches;
  const auto [smallest, largest] = std::ranges::minmax(stretches, {}, &Stretch::scale);
  for (Stretch& stretch : stretches) {
    stretch.scale = aspect == Aspect::kNotLarger ? smallest.scale : largest.scale;
    stretch.output = checked_size(std::round(stretch.scale * static_cast<float>(stretch.input)));
  }
  return stretches;
}

// Before opset 13, an empty tensor stood for an input that was left out.
bool is_given(const Inference& in, size_t index) {
  return in.has(index) && in[index].shape != Dims{0};
}

Dims sizes_from_scales(const Inference& in, Dims sizes) {
  expect_tensor(in, kScales, DType::kFloat32, {std::ssize(sizes)});
  const Tensor* scales = in.constant(kScales);
  if (!scales) return unknown_dims(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i)
    sizes[i] = scaled_size(sizes[i], scales->values<float>()[i]);
  return sizes;
}

Dims stated_sizes(const Inference& in, const Dims& inputs, Aspect aspect) {
  expect_vector(in, kSizes, std::ssize(inputs));
  const List list = read_list(in, kSizes);
  const std::optional<Shape> known = to_constants(inputs);
  if (known && list.numbers()) {
    Dims sizes;
    for (const Stretch& stretch : stretches_to(*known, *list.numbers(), aspect))
      sizes.emplace_back(stretch.output);
    return sizes;
  }
  return list.elements && aspect == Aspect::kStretch ? *list.elements : unknown_dims(inputs.size());
}

void infer_resize(const Inference& in) {
  const ResizeSettings settings(in.attributes());
  in.attributes().get<float>("extrapolation_value", 0);
  const bool copies = settings.mode == Mode::kNearest;
  in.outputs[0] = {expect_dtype(in, 0, copies ? Accepts::kAny : Accepts::kNumbers)};
  if (is_given(in, kScales) == is_given(in, kSizes)) fail("expected either scales or sizes");
  if (!in[0].shape) return;
  Dims shape = *in[0].shape;
  const Ints axes = listed_axes(in.attributes(), in[0].rank());
  if (settings.mapping == Mapping::kCrop) {
    if (!in.has(kRoi)) fail("tf_crop_and_resize needs a roi");
    expect_tensor(in, kRoi, expect_dtype(in, kRoi, Accepts::kFloats), {2 * std::ssize(axes)});
  }
  Dims sizes;
  for (const int64_t axis : axes) sizes.push_back(shape[axis]);
  sizes = is_given(in, kScales) ? sizes_from_scales(in, sizes)
                                : stated_sizes(in, sizes, settings.aspect);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (shape[axes[i]] == 0 && differ(sizes[i], 0)) fail("an empty axis cannot be enlarged");
    shape[axes[i]] = sizes[i];
  }
  in.outputs[0].shape = std::move(shape);
}

// Where in the input an output position lies.
float source_of(int64_t position, const Stretch& stretch, Mapping mapping) {
  const auto x = static_cast<float>(position);
  const auto input = static_cast<float>(stretch.input);
  const auto output = static_cast<float>(stretch.output);
  const float centered = (x + 0.5F) / stretch.scale - 0.5F;
  switch (mapping) {
    case Mapping::kHalfPixel:
      break;
    case Mapping::kSymmetric:
      return centered + input / 2 * (1 - output / (stretch.scale * input));
    case Mapping::kPytorch:
      return output > 1 ? centered : 0;
    case Mapping::kAlignCorners:
      return output > 1 ? x * (input - 1) / (output - 1) : 0;
    case Mapping::kAsymmetric:
      return x / stretch.scale;
    case Mapping::kTfNearest:
      return (x + 0.5F) / stretch.scale;
    case Mapping::kCrop:
      if (output == 1) return (stretch.roi_begin + stretch.roi_end) / 2 * (input - 1);
      return stretch.roi_begin * (input - 1) +
             x * (stretch.roi_end - stretch.roi_begin) * (input - 1) / (output - 1);
  }
  return centered;
}

double rounded(double x, Rounding rounding) {
  if (rounding == Rounding::kHalfDown) return std::ceil(x - 0.5);
  if (rounding == Rounding::kHalfUp) return std::floor(x + 0.5);
  return rounding == Rounding::kFloor ? std::floor(x) : std::ceil(x);
}

// Appends the taps around `x` of a kernel that is widened by 1 / `sharpness`.
void add_taps(ResizeFilter& filter, double x, double sharpness, const ResizeSettings& settings) {
  const int64_t first = static_cast<int64_t>(std::floor(x)) - filter.taps / 2 + 1;
  double total = 0;
  for (int64_t source = first; source < first + filter.taps; ++source) {
    const double distance = std::abs(static_cast<double>(source) - x) * sharpness;
    const int64_t inside = std::clamp<int64_t>(source, 0, filter.input - 1);
    double weight = settings.mode == Mode::kCubic ? cubic_weight(distance, settings.cubic_a)
                                                  : std::max(1 - distance, 0.0);
    if (settings.exclude_outside && source != inside) weight = 0;
    filter.sources.push_back(inside);
    total += filter.weights.emplace_back(weight);
  }
  if (total == 0) return;
  for (double& weight : std::span(filter.weights).last(filter.taps)) weight /= total;
}

ResizeFilter make_filter(int axis, const Stretch& stretch, const ResizeSettings& settings) {
  ResizeFilter filter = {.axis = axis, .input = stretch.input, .output = stretch.output};
  const double sharpness = settings.antialias ? std::min(stretch.scale, 1.0F) : 1;
  if (settings.mode != Mode::kNearest) {
    const double radius = settings.mode == Mode::kCubic ? 2 : 1;
    filter.taps = 2 * static_cast<int64_t>(std::ceil(radius / sharpness));
  }
  const auto last = static_cast<double>(stretch.input - 1);
  for (int64_t position = 0; position < stretch.output; ++position) {
    double x = source_of(position, stretch, settings.mapping);
    if (settings.mapping == Mapping::kCrop && !(x >= 0 && x <= last)) {
      filter.outside.push_back(position);
      x = 0;
    }
    if (filter.taps > 1) {
      add_taps(filter, x, sharpness, settings);
      continue;
    }
    filter.sources.push_back(
        static_cast<int64_t>(std::clamp(rounded(x, settings.rounding), 0.0, last)));
    filter.weights.push_back(1);
  }
  return filter;
}

Tensor apply(const ResizeFilter& filter, const Tensor& x) {
  Shape shape = x.shape();
  shape[filter.axis] = filter.output;
  Tensor y(x.dtype(), shape);
  const auto [outer, size, inner] = split_at(shape, filter.axis);
  for (int64_t row = 0; row < outer * size; ++row) {
    for (int64_t tap = row % size * filter.taps; tap < (row % size + 1) * filter.taps; ++tap) {
      const int64_t source = (row / size * filter.input + filter.sources[tap]) * inner;
      if (filter.taps == 1) {
        copy_elements(x, source, y, row * inner, inner);
        continue;
      }
      multiply_add(&filter.weights[tap], &x.values<double>()[source],
                   &y.values<double>()[row * inner], {1, 1, inner});
    }
  }
  return y;
}

void extrapolate(const ResizeFilter& filter, const Tensor& value, Tensor& y) {
  const auto [outer, size, inner] = split_at(y.shape(), filter.axis);
  const Tensor row = broadcast_to(value, {inner});
  for (const int64_t position : filter.outside) {
    for (int64_t i = 0; i < outer; ++i)
      copy_elements(row, 0, y, (i * size + position) * inner, inner);
  }
}

void evaluate_resize(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  if (output.size() == 0) return;
  std::vector<ResizeFilter> filters = resize_filters(run.attributes(), run[0].shape(), run.inputs);
  // Shrinking comes first, so that no step is larger than both ends.
  std::stable_partition(filters.begin(), filters.end(),
                        [](const ResizeFilter& f) { return f.output < f.input; });
  const bool copies = ResizeSettings(run.attributes()).mode == Mode::kNearest;
  Tensor x = copies ? run[0] : converted(run[0], DType::kFloat64);
  for (const ResizeFilter& filter : filters) x = apply(filter, x);
  if (!copies && !is_float(output.dtype())) {
    x = x.clone();
    for (double& value : x.values<double>()) value = std::nearbyint(value);
  }
  convert(x, output);
  const float outside = run.attributes().get<float>("extrapolation_value", 0);
  for (const ResizeFilter& filter : filters) {
    extrapolate(filter, scalar_tensor(output.dtype(), outside), output);
  }
}

constexpr Op kResizeOps[] = {
    {"Resize",
     {1, 4},
     {},
     OpKind::kOther,
     1 << kScales | 1 << kSizes,
     infer_resize,
     evaluate_resize},
};

}  // namespace

std::vector<ResizeFilter> resize_filters(const Attributes& attributes, const Shape& shape,
                                         std::span<const Tensor* const> inputs) {
  const ResizeSettings settings(attributes);
  const Ints axes = listed_axes(attributes, static_cast<int>(shape.size()));
  Shape sizes;
  for (const int64_t axis : axes) sizes.push_back(shape[axis]);
  std::vector<Stretch> stretches;
  if (inputs[kScales] && inputs[kScales]->size() > 0) {
    for (size_t i = 0; i < axes.size(); ++i) {
      const float scale = inputs[kScales]->values<float>()[i];
      stretches.push_back({sizes[i], scaled_size(sizes[i], scale).value(), scale});
    }
  } else {
    stretches = stretches_to(sizes, to_ints(*inputs[kSizes]), settings.aspect);
  }
  std::vector<ResizeFilter> filters;
  for (size_t i = 0; i < axes.size(); ++i) {
    Stretch& stretch = stretches[i];
    if (settings.mapping == Mapping::kCrop) {
      const std::vector<float> roi = load<float>(*inputs[kRoi]);
      stretch.roi_begin = roi[i];
      stretch.roi_end = roi[i + axes.size()];
    }
    if (stretch.scale == 1 && stretch.roi_begin == 0 && stretch.roi_end == 1) continue;
    filters.push_back(make_filter(static_cast<int>(axes[i]), stretch, settings));
  }
  std::ranges::sort(filters, {}, &ResizeFilter::axis);
  return filters;
}

double cubic_weight(double distance, double a) {
  const double d = distance;
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

std::span<const Op> resize_ops() { return kResizeOps; }

}  // namespace burnish
