#include "kernels/depthwise.h"

#include "base/memory.h"
#include "ops/window.h"

namespace burnish {

bool DepthwiseFilters::fits(const ConvSite& conv) {
  return conv.weights && conv.is_depthwise() &&
         (conv.kernel.size() == 1 || (conv.kernel.size() == 2 && conv.kernel[0] <= kMaxHeight));
}

Knob DepthwiseFilters::knob() {
  return {"tile", {std::begin(kDepthwiseTiles), std::end(kDepthwiseTiles)}, kDepthwiseTiles[1]};
}

DepthwiseFilters::DepthwiseFilters(Isa isa, const ConvSite& conv)
    : conv_(conv),
      panels_(isa, 1, conv.taps(), conv.groups),
      finish_(isa, conv.activation()),
      weights_(allocate_array<float>(panels_.size())) {
  panels_.pack({conv.weights, 1, conv.taps()}, weights_.get());
}

DepthwiseRows::DepthwiseRows(const DepthwiseFilters& filters, const Shape& input,
                             const Params& params)
    : filters_(&filters) {
  const Window window = filters.conv().window(input);
  if (window.size() == 2) y_ = window[0];
  x_ = window.back();
  run_row_ = depthwise_fn(filters.panels().isa(), x_, params.at("tile"));
}

Range DepthwiseRows::reach(Range rows) const {
  const int64_t begin = rows.begin * y_.stride - y_.pad_begin;
  const int64_t end = (rows.end - 1) * y_.stride - y_.pad_begin + (y_.kernel - 1) * y_.dilation + 1;
  return {std::clamp<int64_t>(begin, 0, y_.input), std::clamp<int64_t>(end, 0, y_.input)};
}

Range DepthwiseRows::taps_inside(int64_t row) const {
  return taps_within(y_, row * y_.stride - y_.pad_begin, {0, y_.input});
}

void DepthwiseRows::run(const float* const* inputs, Range taps, int64_t input_stride,
                        const Target& target) const {
  const Panels& panels = filters_->panels_;
  const int64_t panel = target.channels.begin / panels.width();
  run_row_({.x = x_,
            .channels = target.channels.size(),
            .input_stride = input_stride,
            .output_stride = target.stride,
            .inputs = inputs,
            .rows = taps.size(),
            .weights = filters_->weights_.get() + panels.offset(panel, taps.begin * x_.kernel),
            .taps = panels.depth(),
            .bias = target.bias ? target.bias + target.channels.begin : nullptr,
            .residual = target.residual,
            .finish = &filters_->finish_,
            .output = target.output});
}

}  // namespace burnish
