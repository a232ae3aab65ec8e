// Functions of one element at a time.
#include <cmath>
#include <limits>

#include "base/error.h"
#include "formats/caffe/layers.h"

namespace burnish::caffe {
namespace {

Expr affine(const Expr& x, double scale, double shift) {
  const Expr scaled = scale == 1 ? x : x * scale;
  return shift == 0 ? scaled : scaled + shift;
}

Expr scaled_and_shifted(const Call& call) {
  return affine(call.bottom(), call.real("scale", 1), call.real("shift", 0));
}

double log_of_base(const Call& call) {
  const double base = call.real("base", -1);
  if (base != -1 && !(base > 0)) fail("the base is {}, but must be positive, or -1 for e", base);
  return base == -1 ? 1 : std::log(base);
}

Expr leaky(const Expr& x, double slope) {
  return slope == 0 ? x("Relu") : x("LeakyRelu", {}, {{"alpha", static_cast<float>(slope)}});
}

Tops relu(Call& call) { return {leaky(call.bottom(), call.real("negative_slope", 0))}; }

Tops relu6(Call& call) {
  const Expr x = call.bottom();
  const double slope = call.real("negative_slope", 0);
  return {slope == 0 ? x("Clip", {x.like(0), x.like(6)}) : leaky(x, slope)("Min", {x.like(6)})};
}

Tops prelu(Call& call) {
  const Expr x = call.bottom();
  Shape shape(std::max(x.rank() - 1, 1), 1);
  if (!call.flag("channel_shared", false)) shape[0] = x.fixed_size(1);
  return {
      x("PRelu", {call.constant("slope", call.take_blob({shape[0]}, "filler").reshaped(shape))})};
}

Tops elu(Call& call) {
  const Expr x = call.bottom();
  return {x("Relu") + affine(x("Min", {x.like(0)})("Expm1"), call.real("alpha", 1), 0)};
}

Tops power(Call& call) {
  const Expr base = scaled_and_shifted(call);
  const double exponent = call.real("power", 1);
  return {exponent == 1 ? base : base("Pow", {base.like(exponent)})};
}

Tops exponential(Call& call) {
  const double rate = log_of_base(call);
  return {affine(call.bottom(), rate * call.real("scale", 1), rate * call.real("shift", 0))("Exp")};
}

Tops logarithm(Call& call) {
  return {affine(scaled_and_shifted(call)("Log"), 1 / log_of_base(call), 0)};
}

Tops threshold(Call& call) {
  const Expr x = call.bottom();
  return {x("Greater", {x.like(call.real("threshold", 0))}).cast(x.dtype())};
}

Tops clip(Call& call) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Expr x = call.bottom();
  return {x("Clip", {x.like(call.real("min", -kInfinity)), x.like(call.real("max", kInfinity))})};
}

// Faster R-CNN's fork can scale at test time instead of in training.
Tops dropout(Call& call) {
  const double kept = call.flag("scale_train", true) ? 1 : 1 - call.real("dropout_ratio", 0.5);
  return {affine(call.bottom(), kept, 0)};
}

constexpr LayerKind kActivationLayers[] = {
    {"AbsVal", [](Call& call) -> Tops { return {call.bottom()("Abs")}; }},
    {"BNLL", [](Call& call) -> Tops { return {call.bottom()("Softplus")}; }},
    {"Clip", clip, "clip_param", "min max"},
    {"Dropout", dropout, "dropout_param", "dropout_ratio scale_train"},
    {"ELU", elu, "elu_param", "alpha"},
    {"Exp", exponential, "exp_param", "base scale shift"},
    {"Log", logarithm, "log_param", "base scale shift"},
    {"Power", power, "power_param", "power scale shift"},
    {"PReLU", prelu, "prelu_param", "channel_shared"},
    {"ReLU", relu, "relu_param", "negative_slope"},
    {"ReLU6", relu6, "relu6_param", "negative_slope"},
    {"Sigmoid", [](Call& call) -> Tops { return {call.bottom()("Sigmoid")}; }, "sigmoid_param"},
    {"Swish",
     [](Call& call) -> Tops {
       return {swish(call.bottom(), static_cast<float>(call.real("beta", 1)))};
     },
     "swish_param", "beta"},
    {"TanH", [](Call& call) -> Tops { return {call.bottom()("Tanh")}; }, "tanh_param"},
    {"Threshold", threshold, "threshold_param", "threshold"},
};

}  // namespace

std::span<const LayerKind> activation_layers() { return kActivationLayers; }

}  // namespace burnish::caffe
