// The operators of image models, beyond plain convolution and pooling.
#include <algorithm>

#include "base/error.h"
#include "formats/expression.h"
#include "formats/onnx/families.h"
#include "ir/elements.h"
#include "ops/axes.h"

namespace burnish::onnx {
namespace {

// Opset 20 renamed the modes, and old writers of Upsample used those names too.
void rename_mode(PendingNode& node) {
  const auto mode = node.attributes.get<std::string>("mode", "");
  if (mode == "bilinear" || mode == "bicubic") node.attributes.set("mode", mode.substr(2));
}

// Upsample and the first Resize measure from the corner, and round towards the nearer edge of a
// shrinking image.
void upgrade_upsample(PendingNode& node, Emitter& emit) {
  ValueId scales = node.input(1);
  if (node.attributes.has("scales")) {
    const auto& factors = node.attributes.get<std::vector<float>>("scales");
    scales = emit.tensor("scales", Tensor::of({std::ssize(factors)}, factors));
  } else if (node.attributes.has("width_scale")) {
    scales = emit.tensor("scales",
                         Tensor::of<float>({4}, {1, 1, node.attributes.get<float>("height_scale"),
                                                 node.attributes.get<float>("width_scale")}));
  }
  const auto mode = node.attributes.get<std::string>("mode", "nearest");
  const std::vector<double> known =
      emit.constant(scales) ? to_doubles(*emit.constant(scales)) : std::vector<double>();
  const bool shrinks = std::ranges::any_of(known, [](double scale) { return scale < 1; });
  if (mode == "nearest" && shrinks && std::ranges::max(known) > 1) {
    unsupported("scales both above and below 1 before opset 11");
  }
  node.become("Resize", {node.input(0), kNoValue, scales},
              {{"mode", mode},
               {"coordinate_transformation_mode", "asymmetric"},
               {"nearest_mode", shrinks ? "ceil" : "floor"}});
}

void upgrade_resize(PendingNode& node, Emitter& emit) {
  if (node.opset < 11) return upgrade_upsample(node, emit);
  const auto mapping = node.attributes.get<std::string>("coordinate_transformation_mode", "");
  const bool crops = mapping == "tf_crop_and_resize";
  // An empty tensor stands for an input that is left out, and only a crop reads the roi.
  for (size_t index = 1; index < node.inputs.size(); ++index) {
    const Tensor* constant = emit.constant(node.inputs[index]);
    if ((index == 1 && !crops) || (constant && constant->size() == 0))
      node.inputs[index] = kNoValue;
  }
  // Where a scale gives a fractional length, ONNX 1.22 aligns the corners with that length. Its
  // later releases, PyTorch and ONNX Runtime take the rounded one, and so does the graph. No
  // exporter vouches for scales that are fed at run time, so it stays open which is meant.
  if (node.opset >= 19 && mapping == "align_corners" && node.has_input(2) && node.fed[2]) {
    unsupported("align_corners with scales that are an input of the model; export it with sizes");
  }
}

void screen_roi_align(PendingNode& node) {
  if (node.opset < 16) node.attributes.set("coordinate_transformation_mode", "output_half_pixel");
}

Expr lp_norm(const Expr& x, int64_t p, const Ints& axes) {
  if (p < 1) fail("p is {}, expected 1 or more", p);
  if (p == 2) return x.reduce("ReduceL2", axes);
  if (p == 1) return x("Abs").reduce("ReduceSum", axes);
  const auto power = static_cast<double>(p);
  return x("Abs")("Pow", {x.like(power)}).reduce("ReduceSum", axes)("Pow", {x.like(1 / power)});
}

void expand_global_lp_pool(PendingNode& node, Emitter& emit) {
  const Expr x = emit.input(0);
  if (x.rank() < 3) fail("the input has rank {}, expected 3 or more", x.rank());
  Ints axes = all_axes(x.rank());
  axes.erase(axes.begin(), axes.begin() + 2);
  node.results = {lp_norm(x, node.attributes.get<int64_t>("p", 2), axes)};
}

// A line of zeros stays as it is.
void expand_lp_normalization(PendingNode& node, Emitter& emit) {
  const Expr x = emit.input(0);
  const Expr norm =
      lp_norm(x, node.attributes.get<int64_t>("p", 2), {node.attributes.get<int64_t>("axis", -1)});
  node.results = {x / where(norm("Equal", {x.like(0)}), x.like(1), norm)};
}

void expand_mean_variance(PendingNode& node, Emitter& emit) {
  const Expr x = emit.input(0);
  const Ints axes = node.attributes.get<Ints>("axes", {0, 2, 3});
  const Expr centered = x - x.reduce("ReduceMean", axes);
  const Expr deviation = (centered * centered).reduce("ReduceMean", axes)("Sqrt");
  node.results = {centered / (deviation + node.attributes.get<float>("epsilon", 1e-9F))};
}

// Before opset 21, the scale and the bias had one element for each group.
void upgrade_group_norm(PendingNode& node, Emitter& emit) {
  node.attributes.erase("stash_type");
  if (node.opset >= 21) return;
  const Expr x = emit.input(0);
  const Expr groups = x.ints({node.attributes.get<int64_t>("num_groups")});
  const Expr repeated = concat({groups, x.size(1) / groups});
  for (const size_t index : {1, 2}) {
    const Expr per_group = emit.input(index);
    node.inputs[index] = per_group.unsqueeze({1})("Expand", {repeated}).reshape(Ints{-1});
  }
}

void screen_batch_norm(PendingNode& node) {
  // Before opset 14, asking for the statistics was what switched training on.
  const bool is_test = node.opset >= 7 || node.attributes.get<int64_t>("is_test", 0) != 0;
  if (node.opset < 14 && (node.outputs.size() > 1 || !is_test)) {
    unsupported("training mode before opset 14; export the model in evaluation mode");
  }
  if (node.attributes.get<int64_t>("spatial", 1) != 1) unsupported("spatial=0");
  node.attributes.erase("spatial");
  node.attributes.erase("is_test");
}

// In training, the batch's own statistics apply, and move the running ones.
void upgrade_batch_norm(PendingNode& node, Emitter& emit) {
  if (node.attributes.get<int64_t>("training_mode", 0) == 0) return;
  const Expr x = emit.input(0);
  if (x.rank() < 2) fail("the input has rank {}, expected 2 or more", x.rank());
  Ints axes = all_axes(x.rank());
  axes.erase(axes.begin() + 1);
  const Expr wide = x.widened();
  const Expr kept_mean = wide.reduce("ReduceMean", axes);
  const Expr centered = wide - kept_mean;
  const Expr mean = kept_mean.squeeze(axes);
  const Expr variance = (centered * centered).reduce("ReduceMean", axes, false);
  const double momentum = node.attributes.get<float>("momentum", 0.9F);
  const auto running = [&](const Expr& old, const Expr& current) {
    return old * momentum + current.cast(old.dtype()) * (1 - momentum);
  };
  node.attributes.erase("training_mode");
  node.results = {x(node.op, {emit.input(1), emit.input(2), mean, variance}, node.attributes),
                  running(emit.input(3), mean), running(emit.input(4), variance)};
}

// Indices that nothing reads would keep the node from its kernel.
void screen_max_pool(PendingNode& node) {
  if (node.needed_outputs > 1) return;
  node.outputs.resize(1);
  node.attributes.erase("storage_order");
}

constexpr Operator kVisionOperators[] = {
    {"AffineGrid", "align_corners"},
    {"BatchNormalization", "epsilon is_test momentum spatial training_mode", upgrade_batch_norm,
     screen_batch_norm},
    {"Col2Im", "dilations pads strides"},
    {"ConvTranspose",
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides"},
    {"DeformConv", "dilations group kernel_shape offset_group pads strides"},
    {"GlobalLpPool", "p", expand_global_lp_pool},
    {"GridSample", "align_corners mode padding_mode", nullptr, rename_mode},
    {"GroupNormalization", "epsilon num_groups stash_type", upgrade_group_norm},
    {"InstanceNormalization", "epsilon"},
    {"LRN", "alpha beta bias size"},
    {"LpNormalization", "axis p", expand_lp_normalization},
    {"LpPool", "auto_pad ceil_mode dilations kernel_shape p pads strides"},
    {"MaxPool", "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", nullptr,
     screen_max_pool},
    {"MaxUnpool", "kernel_shape pads strides"},
    {"MeanVarianceNormalization", "axes epsilon", expand_mean_variance},
    {"NonMaxSuppression", "center_point_box"},
    {"Resize",
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     upgrade_resize, rename_mode},
    {"RoiAlign",
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     nullptr, screen_roi_align},
    {"Upsample", "height_scale mode scales width_scale", upgrade_upsample, rename_mode},
};

}  // namespace

std::span<const Operator> vision_operators() { return kVisionOperators; }

}  // namespace burnish::onnx
