// A transposed convolution runs as a plain one. With a stride of s, the outputs at positions
// r, r + s, r + 2s and so on meet only every s-th tap, so each of those s phases is a small
// convolution of the input. One Conv computes all phases as channels, and a transposition
// interleaves them. No zeros are inserted into the input, and nothing is scattered.
#include <algorithm>

#include "base/math.h"
#include "ir/elements.h"
#include "lower/expansion.h"
#include "ops/lowered.h"
#include "ops/window.h"

namespace burnish {
namespace {

// The plain convolution along one axis, and what is cut from the ends of its interleaved result.
struct PhasedAxis {
  explicit PhasedAxis(const WindowAxis& axis)
      : phases(axis.stride), dilation(phases == 1 ? axis.dilation : 1) {
    const int64_t extent = (axis.kernel - 1) * axis.dilation + 1;
    const int64_t span = ceil_div(extent, phases);
    taps = phases == 1 ? axis.kernel : span;
    // Padding by span - 1 would give every output that any tap reaches. Less gives fewer.
    const auto trim = [&](int64_t surplus, int64_t& pad, int64_t& cut) {
      const int64_t steps =
          surplus < 0 ? -ceil_div(-surplus, phases) : std::min(surplus / phases, span - 1);
      pad = span - 1 - steps;
      cut = surplus - steps * phases;
    };
    trim(axis.pad_begin, pad_begin, cut_begin);
    trim(axis.pad_end + span * phases - extent, pad_end, cut_end);
  }

  int64_t phases;
  int64_t dilation;
  int64_t taps = 0;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;
  int64_t cut_begin = 0;
  int64_t cut_end = 0;
};

// One setting of each axis.
Ints each(const std::vector<PhasedAxis>& axes, int64_t PhasedAxis::*setting) {
  Ints values(axes.size());
  std::ranges::transform(axes, values.begin(), setting);
  return values;
}

Ints joined(Ints first, const Ints& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Only with output_shape do the pads depend on the input's sizes, so any large size will do for
// one that is open.
std::optional<Window> window_of(const Expansion& e, const Shape& w) {
  constexpr int64_t kAnySize = int64_t{1} << 31;
  const Dims& x = e.graph[e.node.inputs[0]].type.shape.value();
  Shape sizes;
  for (const Dim& size : std::span(x).subspan(2)) {
    if (!size.is_constant() && e.node.attributes.has("output_shape")) return std::nullopt;
    sizes.push_back(size.is_constant() ? size.value() : kAnySize);
  }
  return resolve_transposed_window(e.node.attributes, sizes, {w.begin() + 2, w.end()});
}

// From [group * input, output, tap...] to [group * phase * output, input, reversed tap...].
Tensor phased_weights(const Tensor& weights, int64_t groups, const Window& window,
                      const std::vector<PhasedAxis>& axes) {
  const int64_t inputs = weights.shape()[0] / groups;
  const int64_t outputs = weights.shape()[1];
  const int64_t phases = element_count(each(axes, &PhasedAxis::phases));
  const Ints kernel = each(axes, &PhasedAxis::taps);
  const int64_t taps = element_count(kernel);
  const Ints phase_steps = strides_of(each(axes, &PhasedAxis::phases));
  const Ints tap_steps = strides_of(kernel);
  Ints places = {0};  // Of each of a filter's weights.
  for (size_t i = 0; i < axes.size(); ++i) {
    for (const int64_t outer : std::exchange(places, {})) {
      for (int64_t tap = 0; tap < window[i].kernel; ++tap) {
        const int64_t reach = tap * window[i].dilation / axes[i].dilation;
        places.push_back(outer + reach % axes[i].phases * phase_steps[i] * outputs * inputs * taps +
                         (kernel[i] - 1 - reach / axes[i].phases) * tap_steps[i]);
      }
    }
  }
  Tensor result(DType::kFloat32, joined({groups * phases * outputs, inputs}, kernel));
  const float* from = weights.values<float>().data();
  for (int64_t input = 0; input < groups * inputs; ++input) {
    for (int64_t output = 0; output < outputs; ++output) {
      float* to = &result.values<
          float>()[((input / inputs * phases * outputs + output) * inputs + input % inputs) * taps];
      for (const int64_t place : places) to[place] = *from++;
    }
  }
  return result;
}

// Where the stride does not divide the kernel, later phases start with taps of zeros: 7 of 16 for
// 3x3 filters at stride 2. A Conv for each phase leaves those out. `whole` has the one Conv's
// inputs.
ValueId convolve_phases_apart(const Expansion& e, const std::vector<ValueId>& whole,
                              const Window& window, const std::vector<PhasedAxis>& axes,
                              int64_t outputs) {
  const Ints phases = each(axes, &PhasedAxis::phases);
  const Ints steps = strides_of(phases);
  std::vector<ValueId> parts;
  for (int64_t phase = 0; phase < element_count(phases); ++phase) {
    Ints starts = {phase * outputs, 0};
    Ints pads = joined(each(axes, &PhasedAxis::pad_begin), each(axes, &PhasedAxis::pad_end));
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t extent = (window[i].kernel - 1) * window[i].dilation + 1;
      const int64_t last_reach = (axes[i].taps - 1) * phases[i] + phase / steps[i] % phases[i];
      const bool skips = axes[i].taps > 1 && last_reach >= extent && pads[i] > 0;
      starts.push_back(skips);
      pads[i] -= skips;
    }
    Ints ends(starts.size(), INT64_MAX);
    ends[0] = starts[0] + outputs;
    std::vector<ValueId> inputs = {whole[0],
                                   e.derive("Slice", {whole[1], e.ints(starts), e.ints(ends)})};
    if (whole.size() > 2) inputs.push_back(e.node.inputs[2]);
    parts.push_back(
        e.emit("Conv", inputs, {{"dilations", each(axes, &PhasedAxis::dilation)}, {"pads", pads}}));
  }
  return e.emit("Concat", parts, {{"axis", int64_t{1}}});
}

// From [batch, group * phase... * output, position...] to [batch, group * output, position *
// phase...]. It is spelled channels-last, so that layout assignment is left with a single copy.
ValueId interleave(const Expansion& e, ValueId x, int64_t groups, int64_t outputs,
                   const Ints& phases) {
  const int count = static_cast<int>(phases.size());
  x = e.emit("Transpose", {x}, {{"perm", to_channels_last(count + 2)}});
  const ValueId leading = e.emit("Shape", {x}, {{"end", int64_t{count + 1}}});
  const auto shape = [&](ValueId first, const Ints& rest) {
    return e.emit("Concat", {first, e.ints(rest)}, {{"axis", int64_t{0}}});
  };
  const Attributes literal = {{"allowzero", int64_t{1}}};
  if (count > 1 || groups > 1) {
    Ints perm = {0};
    for (int i = 1; i <= count; ++i) perm.insert(perm.end(), {i, count + 1 + i});
    perm.insert(perm.end(), {count + 1, 2 * count + 2});
    x = e.emit("Reshape", {x, shape(leading, joined(joined({groups}, phases), {outputs}))},
               literal);
    x = e.emit("Transpose", {x}, {{"perm", perm}});
  }
  const ValueId sizes = e.emit("Mul", {leading, e.ints(joined({1}, phases))});
  x = e.emit("Reshape", {x, shape(sizes, {groups * outputs})}, literal);
  return e.emit("Transpose", {x}, {{"perm", to_channels_first(count + 2)}});
}

ValueId cut_ends(const Expansion& e, ValueId x, const std::vector<PhasedAxis>& axes) {
  Ints starts;
  Ints ends;
  Ints cut;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    if (axes[i].cut_begin == 0 && axes[i].cut_end == 0) continue;
    starts.push_back(axes[i].cut_begin);
    ends.push_back(axes[i].cut_end == 0 ? INT64_MAX : -axes[i].cut_end);
    cut.push_back(2 + i);
  }
  return cut.empty() ? x : e.emit("Slice", {x, e.ints(starts), e.ints(ends), e.ints(cut)});
}

}  // namespace

ValueId expand_conv_transpose(const Expansion& e) {
  // Phases that meet no tap are filled up with zeros, which must not outgrow the weights by more.
  constexpr double kMaxGrowth = 32;
  if (!e.graph.constant(e.node.inputs[1]) || e.rank(0) < 3 || 2 * e.rank(0) - 1 > kMaxRank)
    return kNoValue;
  const Tensor weights = *e.graph.constant(e.node.inputs[1]);
  const std::optional<Window> window = window_of(e, weights.shape());
  if (!window || weights.size() == 0) return kNoValue;
  const std::vector<PhasedAxis> axes(window->begin(), window->end());
  double growth = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    growth *= static_cast<double>(axes[i].phases * axes[i].taps) /
              static_cast<double>((*window)[i].kernel);
  }
  if (growth > kMaxGrowth) return kNoValue;

  const auto groups = e.node.attributes.get<int64_t>("group", 1);
  const int64_t outputs = weights.shape()[1];
  const Ints phases = each(axes, &PhasedAxis::phases);
  std::vector<ValueId> inputs = {e.node.inputs[0],
                                 e.constant(phased_weights(weights, groups, *window, axes))};
  if (e.node.has_input(2)) {
    const ValueId bias = e.derive("Reshape", {e.node.inputs[2], e.ints({groups, 1, outputs})});
    const ValueId repeated = e.derive("Tile", {bias, e.ints({1, element_count(phases), 1})});
    inputs.push_back(e.derive("Reshape", {repeated, e.ints({-1})}));
  }
  // That takes a copy more, which only deep and wide products repay.
  const bool apart = groups == 1 && growth >= 1.4 && element_count(phases) <= 8 &&
                     std::ranges::min(each(axes, &PhasedAxis::taps)) > 1 &&
                     weights.shape()[0] >= 32 && outputs >= 16;
  ValueId y = apart ? convolve_phases_apart(e, inputs, *window, axes, outputs)
                    : e.emit("Conv", inputs,
                             {{"group", groups},
                              {"dilations", each(axes, &PhasedAxis::dilation)},
                              {"pads", joined(each(axes, &PhasedAxis::pad_begin),
                                              each(axes, &PhasedAxis::pad_end))}});
  if (element_count(phases) > 1) y = interleave(e, y, groups, outputs, phases);
  return cut_ends(e, y, axes);
}

}  // namespace burnish
