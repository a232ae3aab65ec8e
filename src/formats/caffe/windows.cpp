// Convolution and pooling.
#include <algorithm>
#include <cfloat>
#include <utility>

#include "base/error.h"
#include "base/math.h"
#include "formats/caffe/layers.h"

namespace burnish::caffe {
namespace {

// A number for each spatial axis. It is given once for all, once for each, or as `stem`_h and
// `stem`_w. The least that it may be is also its default.
Ints per_axis(const Call& call, const std::string& name, const std::string& stem, int64_t least) {
  const int axes = call.bottom().rank() - 2;
  if (axes < 1)
    fail("the bottom is {}, but needs a batch, channels and a size", call.bottom().dims());
  Ints values = call.integers(name, least);
  if (call.settings.has(stem + "_h") || call.settings.has(stem + "_w")) {
    if (!values.empty()) fail("{} is given beside {}_h or {}_w; keep one form", name, stem, stem);
    values = {call.integer(stem + "_h", least, least), call.integer(stem + "_w", least, least)};
  }
  if (values.empty() && name == "kernel_size") fail("'kernel_size' is missing; give it");
  if (values.size() <= 1) return Ints(axes, values.empty() ? least : values[0]);
  if (std::ssize(values) != axes) {
    fail("{} is {}, but the bottom has {} spatial axes", name, values, axes);
  }
  return values;
}

struct Geometry {
  Ints kernel;
  Ints strides;
  Ints pads;

  static Geometry of(const Call& call) {
    return {per_axis(call, "kernel_size", "kernel", 1), per_axis(call, "stride", "stride", 1),
            per_axis(call, "pad", "pad", 0)};
  }

  Attributes attributes() const {
    Ints both = pads;
    both.insert(both.end(), pads.begin(), pads.end());
    return {{"kernel_shape", kernel}, {"strides", strides}, {"pads", both}};
  }
};

// Each bottom gives a top, all with the same weights.
Tops convolve(Call& call, const std::string& op, int64_t groups) {
  if (call.axis("axis", 1) != 1) unsupported("channels along an axis other than 1");
  const Geometry geometry = Geometry::of(call);
  const int64_t inputs = call.bottom().fixed_size(1);
  const int64_t outputs = call.count("num_output");
  if (inputs % groups != 0 || outputs % groups != 0) {
    fail("{} channels and {} outputs do not both divide into {} groups", inputs, outputs, groups);
  }
  Shape shape = op == "Conv" ? Shape{outputs, inputs / groups} : Shape{inputs, outputs / groups};
  shape.insert(shape.end(), geometry.kernel.begin(), geometry.kernel.end());
  std::vector<ValueId> blobs = {call.learned("weights", shape, "weight_filler")};
  if (call.flag("bias_term", true)) blobs.push_back(call.learned("bias", {outputs}, "bias_filler"));

  Attributes attributes = geometry.attributes();
  attributes.set("group", groups);
  // DeepLab's fork had dilation first, under another name.
  const std::string dilation = call.settings.has("hole") ? "hole" : "dilation";
  attributes.set("dilations", per_axis(call, dilation, dilation, 1));
  Tops tops;
  for (const Expr& x : call.bottoms()) tops.push_back(x(op, blobs, attributes));
  return tops;
}

Tops convolution(Call& call) { return convolve(call, "Conv", call.integer("group", 1, 1)); }

Tops depthwise(Call& call) { return convolve(call, "Conv", call.bottom().fixed_size(1)); }

Tops deconvolution(Call& call) {
  return convolve(call, "ConvTranspose", call.integer("group", 1, 1));
}

bool takes_maximum(const Call& call) {
  constexpr std::string_view kMethods[] = {"MAX", "AVE", "STOCHASTIC"};
  const std::string_view method = call.choice("pool", kMethods, "MAX");
  if (method == "STOCHASTIC") unsupported("stochastic pooling");
  return method == "MAX";
}

Expr pool_whole(const Expr& x, bool maximum) {
  return x(maximum ? "GlobalMaxPool" : "GlobalAveragePool");
}

// A mean counts the padding, but not what a rounded-up window reaches beyond it.
Expr pool(const Expr& x, bool maximum, const Geometry& geometry, bool rounds_up) {
  Attributes attributes = geometry.attributes();
  if (rounds_up) attributes.set("ceil_mode", int64_t{1});
  if (!maximum) attributes.set("count_include_pad", int64_t{1});
  return x(maximum ? "MaxPool" : "AveragePool", {}, attributes);
}

// Without padding, Caffe keeps a last window that starts beyond the input, as one can where the
// stride exceeds the kernel. Its maximum is the lowest float.
Expr pool_with_empty_windows(const Expr& x, const Geometry& geometry) {
  Ints pads(x.rank() + 2, 0);
  for (const int64_t stride : geometry.strides) pads.push_back(stride - 1);
  return pool(x("Pad", {x.ints(pads), x.like(-FLT_MAX)}), true, geometry, false);
}

Tops pooling(Call& call) {
  constexpr std::string_view kRoundings[] = {"CEIL", "FLOOR"};
  if (call.layer.tops.size() == 2) unsupported("a second top, for the mask");
  const Expr x = call.bottom();
  const bool maximum = takes_maximum(call);
  if (call.flag("global_pooling", false)) return {pool_whole(x, maximum)};

  const Geometry geometry = Geometry::of(call);
  // The last two are forks' spellings.
  const bool rounds_up = call.choice("round_mode", kRoundings, "CEIL") == "CEIL" &&
                         call.flag("ceil_mode", true) && !call.flag("torch_pooling", false);
  const bool may_be_empty =
      rounds_up && geometry.pads == Ints(geometry.pads.size(), 0) &&
      !std::ranges::equal(geometry.kernel, geometry.strides, std::ranges::greater_equal());
  return {maximum && may_be_empty ? pool_with_empty_windows(x, geometry)
                                  : pool(x, maximum, geometry, rounds_up)};
}

// Level n has 2^n bins along each axis.
Tops spatial_pyramid(Call& call) {
  constexpr int64_t kMaxLevels = 16;
  const Expr x = call.bottom();
  const bool maximum = takes_maximum(call);
  const int64_t levels = call.count("pyramid_height");
  if (levels > kMaxLevels) fail("pyramid_height is {}; the limit is {}", levels, kMaxLevels);
  if (levels == 1) return {pool_whole(x, maximum)};
  Tops parts;
  for (int64_t bins = 1; std::ssize(parts) < levels; bins *= 2) {
    Geometry geometry;
    for (const int axis : {2, 3}) {
      const int64_t kernel = ceil_div(x.fixed_size(axis), bins);
      geometry.kernel.push_back(kernel);
      geometry.pads.push_back((kernel * bins - x.fixed_size(axis) + 1) / 2);
    }
    geometry.strides = geometry.kernel;
    parts.push_back(pool(x, maximum, geometry, true)("Flatten"));
  }
  return {concat(parts, 1)};
}

constexpr std::string_view kConvolutionFields =
    "num_output bias_term pad pad_h pad_w kernel_size kernel_h kernel_w stride stride_h stride_w "
    "dilation hole group axis force_nd_im2col";
constexpr LayerKind::Count kSome = {1, LayerKind::kMany};

constexpr LayerKind kWindowLayers[] = {
    {"Convolution", convolution, "convolution_param", kConvolutionFields, kSome},
    {"ConvolutionDepthwise", depthwise, "convolution_param", kConvolutionFields, kSome},
    {"Deconvolution", deconvolution, "convolution_param", kConvolutionFields, kSome},
    {"DepthwiseConvolution", convolution, "convolution_param", kConvolutionFields, kSome},
    {"Pooling", pooling, "pooling_param",
     "pool pad pad_h pad_w kernel_size kernel_h kernel_w stride stride_h stride_w global_pooling "
     "round_mode ceil_mode torch_pooling"},
    {"SPP", spatial_pyramid, "spp_param", "pyramid_height pool"},
};

}  // namespace

std::span<const LayerKind> window_layers() { return kWindowLayers; }

}  // namespace burnish::caffe
