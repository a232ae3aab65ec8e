// Layers that scale elements by statistics of their neighbours.
#include <algorithm>

#include "base/error.h"
#include "formats/caffe/layers.h"
#include "ops/axes.h"

namespace burnish::caffe {
namespace {

Ints axes_from(int first, const Expr& x) {
  if (x.rank() <= first) fail("the bottom is {}, but needs over {} axes", x.dims(), first);
  Ints axes = all_axes(x.rank());
  axes.erase(axes.begin(), axes.begin() + first);
  return axes;
}

// The stored statistics are sums, and the third blob is what they are to be divided by.
Tops batch_norm(Call& call) {
  const Expr x = call.bottom();
  const double epsilon = call.real("eps", 1e-5);
  if (call.flag("scale_bias", false)) unsupported("scale_bias");
  const Shape shape = {x.fixed_size(1)};
  Tensor mean = call.take_blob(shape).clone();
  Tensor variance = call.take_blob(shape).clone();
  const float divisor = call.take_blob({1}).values<float>()[0];

  if (!call.flag("use_global_stats", true)) {
    Ints axes = all_axes(x.rank());
    axes.erase(axes.begin() + 1);
    const Expr centered = x - x.reduce("ReduceMean", axes);
    return {centered / ((centered * centered).reduce("ReduceMean", axes) + epsilon)("Sqrt")};
  }
  for (Tensor* sums : {&mean, &variance}) {
    for (float& value : sums->values<float>()) value *= divisor == 0 ? 0 : 1 / divisor;
  }
  return {x("BatchNormalization",
            {call.constant("scale", Tensor::of(shape, std::vector<float>(shape[0], 1))),
             call.constant("bias", Tensor(DType::kFloat32, shape)), call.constant("mean", mean),
             call.constant("variance", variance)},
            {{"epsilon", static_cast<float>(epsilon)}})};
}

Tops local_response(Call& call) {
  constexpr std::string_view kRegions[] = {"ACROSS_CHANNELS", "WITHIN_CHANNEL"};
  const Expr x = call.bottom();
  const int64_t size = call.integer("local_size", 5, 1);
  const auto alpha = static_cast<float>(call.real("alpha", 1));
  const auto beta = static_cast<float>(call.real("beta", 0.75));
  if (size % 2 == 0) fail("local_size is {}, but must be odd", size);
  if (call.choice("norm_region", kRegions, kRegions[0]) == kRegions[0]) {
    const auto bias = static_cast<float>(call.real("k", 1));
    return {x("LRN", {}, {{"size", size}, {"alpha", alpha}, {"beta", beta}, {"bias", bias}})};
  }
  // Caffe ignores k here.
  const Attributes window = {{"kernel_shape", Ints(2, size)},
                             {"pads", Ints(4, size / 2)},
                             {"count_include_pad", int64_t{1}}};
  const Expr base = (x * x)("AveragePool", {}, window) * alpha + 1;
  if (beta != 0.75F) return {x * base("Pow", {x.like(-beta)})};
  // Two roots are far cheaper than a power.
  const Expr root = base("Sqrt");
  return {x / (root * root("Sqrt"))};
}

Tops mean_variance(Call& call) {
  const Expr x = call.bottom();
  const Ints axes = axes_from(call.flag("across_channels", false) ? 1 : 2, x);
  const Expr centered = x - x.reduce("ReduceMean", axes);
  if (!call.flag("normalize_variance", true)) return {centered};
  const Expr deviation = (centered * centered).reduce("ReduceMean", axes)("Sqrt");
  return {centered / (deviation + call.real("eps", 1e-9))};
}

Tops normalize(Call& call) {
  const Expr x = call.bottom();
  Ints axes = axes_from(1, x);
  Shape shape(axes.size(), 1);
  if (!call.flag("across_spatial", true)) axes = {1};
  if (!call.flag("channel_shared", true)) shape[0] = x.fixed_size(1);
  const Tensor scale = call.take_blob({shape[0]}, "scale_filler").reshaped(shape);
  const Expr length = ((x * x).reduce("ReduceSum", axes) + call.real("eps", 1e-10))("Sqrt");
  return {x * length("Reciprocal") * call.constant("scale", scale)};
}

Tops softmax(Call& call) {
  return {call.bottom()("Softmax", {}, {{"axis", int64_t{call.axis("axis", 1)}}})};
}

constexpr LayerKind kNormalizationLayers[] = {
    {"BatchNorm", batch_norm, "batch_norm_param",
     "use_global_stats moving_average_fraction eps scale_bias"},
    {"LRN", local_response, "lrn_param", "local_size alpha beta k norm_region"},
    {"MVN", mean_variance, "mvn_param", "normalize_variance across_channels eps"},
    {"Normalize", normalize, "norm_param", "across_spatial channel_shared eps"},
    {"Softmax", softmax, "softmax_param", "axis"},
};

}  // namespace

std::span<const LayerKind> normalization_layers() { return kNormalizationLayers; }

}  // namespace burnish::caffe
