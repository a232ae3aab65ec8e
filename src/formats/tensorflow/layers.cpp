// Convolutions, pools, norms and fake quantization. The graph has these with the channels second,
// so each gets a Transpose on either side; keep_channels_first() removes those between layers.
#include <algorithm>

#include "formats/tensorflow/call.h"
#include "ir/elements.h"
#include "ops/axes.h"
#include "ops/permutation.h"

namespace burnish::tensorflow {
namespace {

// The data format and the window of a layer.
class Layer {
 public:
  Layer(Call& call, int rank) : call_(call), rank_(rank), is_first_(has_channels_first(call)) {}
  explicit Layer(Call& call) : Layer(call, call.node.op.find("3D") == std::string::npos ? 4 : 5) {}

  int rank() const { return rank_; }
  bool is_same() const { return call_.node.text("padding") == "SAME"; }

  Expr input(size_t index) const {
    const Expr x = with_rank(call_[index], rank_);
    return is_first_ ? x : x.transpose(channels_first(rank_));
  }

  Expr output(const Expr& y) const {
    return is_first_ ? y : y.transpose(inverse(channels_first(rank_)));
  }

  // From [height, width, in, out] to [out, in, height, width].
  Expr filter(size_t index) const {
    Ints order = all_axes(rank_ - 2);
    order.insert(order.begin(), {rank_ - 1, rank_ - 2});
    return transposed_weights(call_, with_rank(call_[index], rank_), order);
  }

  // The spatial ones of a number for each axis, which default to 1.
  Ints spatial(Ints values, std::string_view what, int64_t neutral = 1) const {
    if (values.empty()) values.assign(rank_, neutral);
    if (std::ssize(values) != rank_) fail("{} needs {} numbers, found {}", what, rank_, values);
    if (values[0] != neutral || (is_first_ ? values[1] : values.back()) != neutral) {
      unsupported("{} across the batch or the channels", what);
    }
    return {values.begin() + first_axis(), values.begin() + first_axis() + rank_ - 2};
  }

  Ints spatial(std::string_view attribute) const {
    return spatial(call_.node.ints(attribute), attribute);
  }

  Ints dilations() const {
    return call_.node.dilation.empty() ? spatial("dilations") : call_.node.dilation;
  }

  // All beginnings, then all ends. Zeros unless the padding is explicit.
  Ints pads() const {
    const Ints pairs = call_.node.ints("explicit_paddings");
    Ints sides[2];
    for (size_t i = 0; i < pairs.size(); ++i) sides[i % 2].push_back(pairs[i]);
    Ints pads = spatial(sides[0], "padding", 0);
    for (const int64_t amount : spatial(sides[1], "padding", 0)) pads.push_back(amount);
    return pads;
  }

  Attributes window(const Ints& strides) const {
    Attributes attributes = {{"strides", strides}};
    is_same() ? attributes.set("auto_pad", "SAME_UPPER") : attributes.set("pads", pads());
    return attributes;
  }

  int first_axis() const { return is_first_ ? 2 : 1; }

 private:
  Call& call_;
  int rank_;
  bool is_first_;
};

Expr convolve(const Layer& layer, const Expr& x, const Expr& filter, int64_t groups) {
  Attributes attributes = layer.window(layer.spatial("strides"));
  attributes.set("dilations", layer.dilations());
  attributes.set("group", groups);
  return layer.output(x("Conv", {filter}, attributes));
}

// A filter with fewer channels than the input makes groups.
Expr conv(Call& call) {
  const Layer layer(call);
  const Expr x = layer.input(0);
  const Expr filter = layer.filter(1);
  const std::optional<Dim> groups = filter.dim(1) == 0 ? 1 : exact_div(x.dim(1), filter.dim(1));
  return convolve(layer, x, filter, groups && groups->is_constant() ? groups->value() : 1);
}

// What optimize_for_inference makes of a MirrorPad before a Conv2D, and of a resize before both.
Expr padded_conv(Call& call) {
  Vertex node = call.node;
  for (auto& attribute : node.attributes) {
    if (attribute.first == "resize_align_corners") attribute.first = "align_corners";
  }
  Item x = call[0];
  size_t next = 1;
  for (const std::string_view op : {"ResizeBilinear", "MirrorPad", "Conv2D"}) {
    if (op == "ResizeBilinear" && node.op == "FusedPadConv2D") continue;
    Call step(call.graph, node, {x, call[next++]});
    x = find_operator(op)->convert(step)[0];
  }
  return call.value(x.id);
}

// From [height, width, in, multiplier] to [in * multiplier, 1, height, width].
Expr depthwise_filter(Call& call) {
  const Expr filter = transposed_weights(call, with_rank(call[1], 4), {2, 3, 0, 1});
  return filter.dim(1) == 1 ? filter : filter.reshape(Ints{-1, 1, 0, 0});
}

Expr depthwise_conv(Call& call) {
  const Layer layer(call);
  const Expr filter = depthwise_filter(call);
  return convolve(layer, layer.input(0), filter, call[1].fixed_size(2));
}

// Input 0 is the result's shape, which settles how much of the whole spread is cut off or added.
Expr conv_transpose(Call& call) {
  const Layer layer(call);
  const int count = layer.rank() - 2;
  const bool is_depthwise = call.node.op.starts_with("Depthwise");
  const Expr x = layer.input(2);
  const Expr filter = is_depthwise ? depthwise_filter(call) : layer.filter(1);
  const Ints strides = layer.spatial("strides");
  const Ints dilations = layer.dilations();
  Expr wanted = call.indices(0);
  if (wanted.dim(0) != count)
    wanted = wanted.slice(0, layer.first_axis(), layer.first_axis() + count);
  const Expr spread = (x.shape(2, layer.rank()) - 1) * call.vector(strides) +
                      (filter.shape(2, layer.rank()) - 1) * call.vector(dilations) + 1;
  const Expr excess = spread - wanted;
  const Expr before = layer.is_same() ? excess("Max", {excess.like(0)}) / 2
                                      : call.vector(layer.pads()).slice(0, 0, count);
  const Expr cuts = concat({before, excess - before});
  Attributes attributes = {{"strides", strides}, {"dilations", dilations}};
  if (is_depthwise) attributes.set("group", call[1].fixed_size(2));
  if (std::optional<Ints> pads = known_ints(cuts)) {
    Ints extra(count);
    for (int i = 0; i < count; ++i) {
      extra[i] = std::max<int64_t>(-(*pads)[count + i], 0);
      (*pads)[count + i] += extra[i];
    }
    attributes.set("pads", *pads);
    attributes.set("output_padding", extra);
    return layer.output(x("ConvTranspose", {filter}, attributes));
  }
  Ints axes = all_axes(count);
  for (int64_t& axis : axes) axis += 2;
  const Expr whole = x("ConvTranspose", {filter}, attributes);
  return layer.output(whole("Pad", {0 - cuts, kNoValue, call.vector(axes)}));
}

// MaxPoolV2 has its window in inputs.
Attributes pool_window(Call& call, const Layer& layer) {
  const bool in_inputs = call.node.op == "MaxPoolV2";
  Attributes attributes =
      layer.window(in_inputs ? layer.spatial(call.ints(2), "strides") : layer.spatial("strides"));
  attributes.set("kernel_shape",
                 in_inputs ? layer.spatial(call.ints(1), "ksize") : layer.spatial("ksize"));
  return attributes;
}

Expr pool(Call& call) {
  const Layer layer(call);
  const char* op = call.node.op.starts_with("Max") ? "MaxPool" : "AveragePool";
  return layer.output(layer.input(0)(op, {}, pool_window(call, layer)));
}

// Maxout layers pool runs of channels.
Expr max_pool(Call& call) {
  const Ints window = call.node.ints("ksize");
  if (has_channels_first(call) || window.size() != 4 || window[3] <= 1 ||
      window != Ints{1, 1, 1, window[3]} || window != call.node.ints("strides")) {
    return pool(call);
  }
  return with_rank(call[0], 4)
      .reshape(Ints{0, 0, 0, -1, window[3]})
      .reduce("ReduceMax", {4}, false);
}

// Decoders unpool with the gradient: each value of input 2 goes to its window's maximum.
Expr max_unpool(Call& call) {
  const Layer layer(call);
  const Expr x = layer.input(0);
  const Expr places = call.several("MaxPool", {x}, 2, pool_window(call, layer))[1];
  const Expr zeros = x.like(0)("Expand", {as_size(x("Size"))});
  const Expr spread =
      zeros("ScatterElements", {places.reshape(Ints{-1}), layer.input(2).reshape(Ints{-1})},
            {{"reduction", "add"}});
  return layer.output(spread.reshape(x.shape()));
}

// TensorFlow counts the positions with the channels last.
Items max_pool_with_argmax(Call& call) {
  const Layer layer(call);
  const Expr x = layer.input(0);
  const std::vector<Expr> found = call.several("MaxPool", {x}, 2, pool_window(call, layer));
  const Expr area = x.size(2) * x.size(3);
  Expr place = floor_mod(found[1], area) * x.size(1) + found[1].positions(1);
  if (call.node.flag("include_batch_in_index")) {
    place = place + found[1].positions(0) * area * x.size(1);
  }
  return {layer.output(found[0]),
          layer.output(place).cast(call.node.dtype("Targmax", DType::kInt64))};
}

Expr bias_add(Call& call) {
  return call[0] + (has_channels_first(call) ? call[1].along(1, call[0].rank()) : call[1]);
}

// In training mode, which is the default, the statistics are those of the batch.
Items batch_norm(Call& call) {
  const Layer layer(call, static_cast<int>(call.node.text("data_format", "NHWC").size()));
  const Expr x = layer.input(0).widened();
  Expr mean = call[3];
  Expr variance = call[4];
  Items statistics = {mean, variance};
  if (call.node.flag("is_training", true)) {
    Ints axes = all_axes(layer.rank());
    axes.erase(axes.begin() + 1);
    const Expr center = x.reduce("ReduceMean", axes);
    const Expr offsets = x - center;
    const Expr count = (x("Size") / x.size(1).at(0)).cast(x.dtype());
    const Expr old_mean = std::exchange(mean, center.squeeze(axes));
    const Expr old_variance =
        std::exchange(variance, (offsets * offsets).reduce("ReduceMean", axes, false));
    const Expr unbiased = variance * (count / (count - 1)("Max", {count.like(1)}));
    const float share = call.node.real("exponential_avg_factor", 1);
    const auto blend = [&](const Expr& old, const Expr& fresh) {
      return share == 1 ? fresh : old * (1 - share) + fresh * share;
    };
    statistics = {blend(old_mean, mean), blend(old_variance, unbiased)};
  }
  const Expr y = x("BatchNormalization", {call[1], call[2], mean, variance},
                   {{"epsilon", call.node.real("epsilon", 1e-4F)}});
  return {layer.output(y.cast(call[0].dtype())), statistics[0], statistics[1]};
}

// The form of the first Inception models.
Expr global_batch_norm(Call& call) {
  Expr scale = (call[2] + call.node.real("variance_epsilon"))("Sqrt")("Reciprocal");
  if (call.node.flag("scale_after_normalization")) scale = scale * call[4];
  return call[0] * scale + (call[3] - call[1] * scale);
}

Expr local_response_norm(Call& call) {
  constexpr int64_t kMaxRadius = 1 << 20;
  const Layer layer(call);
  const int64_t size =
      2 * std::clamp<int64_t>(call.node.integer("depth_radius", 5), -1, kMaxRadius) + 1;
  return layer.output(
      layer.input(0)("LRN", {},
                     {{"size", size},
                      {"alpha", call.node.real("alpha", 1) * static_cast<float>(size)},
                      {"beta", call.node.real("beta", 0.5F)},
                      {"bias", call.node.real("bias", 1)}}));
}

bool is_below(const Expr& low, const Expr& high) {
  if (!low.constant() || !high.constant()) return false;
  return std::ranges::equal(to_doubles(*low.constant()), to_doubles(*high.constant()), std::less());
}

// The range is moved a little, so that zero is one of its levels. A narrow range, as weights have,
// lacks the lowest level and is stored with a sign.
Expr fake_quantize(Call& call) {
  const bool has_range = call.inputs.size() > 2;
  const Expr x = call[0];
  const Expr low = has_range ? call[1] : x.like(call.node.real("min", -6));
  const Expr high = has_range ? call[2] : x.like(call.node.real("max", 6));
  const int64_t bits = call.node.integer("num_bits", 8);
  if (bits < 2 || bits > 16) fail("num_bits is {}, expected 2 to 16", bits);
  const bool is_narrow = call.node.flag("narrow_range");
  const int first = is_narrow ? 1 : 0;
  const int last = (1 << bits) - 1;

  const Expr step = (high - low) / (last - first);
  const Expr scale = where(step("Greater", {x.like(0)}), step, x.like(1));
  const Expr zero = ((first - low / scale) + 0.5)("Floor")("Clip", {x.like(first), x.like(last)});
  const bool saturates = bits % 8 == 0 && !is_narrow && is_below(low, high);
  const Expr inside =
      saturates ? x : x("Max", {(first - zero) * step})("Min", {(last - zero) * step});
  const DType unsigned_type = bits <= 8 ? DType::kUint8 : DType::kUint16;
  const DType signed_type = bits <= 8 ? DType::kInt8 : DType::kInt16;
  const Expr zero_point =
      is_narrow ? (zero - (last + 1) / 2).cast(signed_type) : zero.cast(unsigned_type);
  Attributes attributes;
  if (call.node.op.ends_with("PerChannel")) attributes.set("axis", int64_t{x.rank() - 1});
  return inside("QuantizeLinear", {scale, zero_point}, attributes)("DequantizeLinear",
                                                                   {scale, zero_point}, attributes);
}

// Zero is level 0, and the step is the least with which the levels cover the range.
Expr quantize_and_dequantize(Call& call) {
  const bool is_v3 = call.node.op.ends_with("V3");
  const int64_t bits = is_v3 ? call.integer(3) : call.node.integer("num_bits", 8);
  if (bits < 2 || bits > 8) unsupported("{} bits", bits);
  const bool is_signed = call.node.flag("signed_input", true);
  const bool has_range = call.node.flag("range_given", is_v3);
  // TensorFlow would let negative values through.
  if (!is_signed && !has_range) unsupported("unsigned levels without a given range");
  const int last = (1 << (is_signed ? bits - 1 : bits)) - 1;
  const int first = !is_signed ? 0 : call.node.flag("narrow_range") ? -last : -last - 1;
  const Expr x = call[0];
  const int64_t axis = call.node.integer("axis", -1);
  Ints others = all_axes(x.rank());
  std::erase(others, axis);
  const auto bound = [&](size_t index, const char* op) {
    if (has_range) return call[index];
    return others.empty() ? x : x.reduce(op, others, false);
  };
  Expr step = bound(2, "ReduceMax") / last;
  if (is_signed) step = step("Max", {bound(1, "ReduceMin") / first});
  const Expr scale = where(step("Greater", {x.like(0)}), step, x.like(1));
  const Expr unit = axis < 0 ? step : step.along(axis, x.rank());
  const bool saturates = last - first == 255 && is_below(x.like(0), call[2]);
  const Expr inside = saturates ? x : x("Max", {unit * first})("Min", {unit * last});
  const Expr zero = (scale * 0).cast(is_signed ? DType::kInt8 : DType::kUint8);
  Attributes attributes;
  if (axis >= 0) attributes.set("axis", axis);
  return inside("QuantizeLinear", {scale, zero}, attributes)("DequantizeLinear", {scale, zero},
                                                             attributes);
}

// Weights that a tool stored in 8 bits.
Expr dequantize(Call& call) {
  const std::string_view mode = call.node.text("mode", "MIN_COMBINED");
  if (call[0].dtype() != DType::kUint8 || mode == "SCALED" || call.node.integer("axis", -1) != -1) {
    unsupported("other than one range of quint8, in the mode MIN_COMBINED or MIN_FIRST");
  }
  const Expr step = (call[2] - call[1]) / 255;
  const Expr rounded = where(step("Equal", {step.like(0)}), call[1],
                             call[1]("Sign") * ((call[1] / step)("Abs") + 0.5)("Floor") * step);
  return call[0].cast(DType::kFloat32) * step + (mode == "MIN_FIRST" ? rounded : call[1]);
}

constexpr Operator kLayerOperators[] = {
    {"AvgPool", pool},
    {"AvgPool3D", pool},
    {"BatchNormWithGlobalNormalization", global_batch_norm},
    {"BiasAdd", bias_add},
    {"BiasAddV1", bias_add},
    {"Conv2D", conv},
    {"Conv2DBackpropInput", conv_transpose},
    {"Conv3D", conv},
    {"Conv3DBackpropInputV2", conv_transpose},
    {"DepthwiseConv2dNative", depthwise_conv},
    {"DepthwiseConv2dNativeBackpropInput", conv_transpose},
    {"Dequantize", dequantize},
    {"FakeQuantWithMinMaxArgs", fake_quantize},
    {"FakeQuantWithMinMaxVars", fake_quantize},
    {"FakeQuantWithMinMaxVarsPerChannel", fake_quantize},
    {"FusedBatchNorm", batch_norm},
    {"FusedBatchNormV2", batch_norm},
    {"FusedBatchNormV3", batch_norm},
    {"FusedPadConv2D", padded_conv},
    {"FusedResizeAndPadConv2D", padded_conv},
    {"LRN", local_response_norm},
    {"MaxPool", max_pool},
    {"MaxPool3D", pool},
    {"MaxPoolGrad", max_unpool},
    {"MaxPoolV2", pool},
    {"MaxPoolWithArgmax", max_pool_with_argmax},
    {"QuantizeAndDequantizeV2", quantize_and_dequantize},
    {"QuantizeAndDequantizeV3", quantize_and_dequantize},
    {"QuantizeAndDequantizeV4", quantize_and_dequantize},
};

}  // namespace

std::span<const Operator> layer_operators() { return kLayerOperators; }

}  // namespace burnish::tensorflow
