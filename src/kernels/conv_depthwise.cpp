// Depthwise convolution in one or two dimensions: one filter for each channel.

#include <algorithm>

#include "base/memory.h"
#include "base/thread_pool.h"
#include "kernels/conv_site.h"
#include "kernels/gemm.h"
#include "kernels/simd/depthwise.h"
#include "kernels/tactics.h"

namespace burnish {
namespace {

// The taps of the window at `position` that fall inside the input.
Range taps_inside(const WindowAxis& axis, int64_t position) {
  const int64_t first = position * axis.stride - axis.pad_begin;
  const int64_t begin =
      std::min(axis.kernel, ceil_div(std::max<int64_t>(0, -first), axis.dilation));
  const int64_t end = ceil_div(std::max<int64_t>(0, axis.input - first), axis.dilation);
  return {begin, std::clamp(end, begin, axis.kernel)};
}

class DepthwiseConv : public Kernel {
 public:
  static Fit fit(const Site& site) {
    const auto conv = ConvSite::of(site);
    const bool fits = conv && conv->weights && conv->group_in == 1 && conv->group_out == 1 &&
                      conv->kernel.size() <= 2;
    return fits ? Fit::kGood : Fit::kNo;
  }

  DepthwiseConv(const Site& site, const Params& /*packing*/)
      : conv_(*ConvSite::of(site)),
        isa_(site.isa),
        // A panel of one vector is the layout that the rows want.
        panels_(site.isa, 1, conv_.taps(), conv_.groups),
        weights_(allocate_array<float>(panels_.size())),
        finish_(site.isa, Activation::read(site.attributes())) {
    panels_.pack({conv_.weights, 1, conv_.taps()}, weights_.get());
  }

  std::vector<Knob> knobs(const Workload& /*workload*/) const override {
    return {{"tile", {std::begin(kDepthwiseTiles), std::end(kDepthwiseTiles)}, kDepthwiseTiles[1]},
            block_knob("channel_block", {32, 64, 128, 256}, conv_.groups, kWhole),
            {"tasks_per_thread", {1, 4}, 4}};
  }

  Step plan(const Workload& workload, const Params& params) const override {
    const Window window = conv_.window(workload.inputs[0].shape);
    const WindowAxis x = window.back();
    const WindowAxis y = window.size() == 2 ? window[0] : WindowAxis();
    const DepthwiseFn run_row = depthwise_fn(isa_, x, params.at("tile"));

    const int64_t rows = workload.inputs[0].shape[0] * y.output;
    // Each sum is loaded and stored, which weighs more than its few multiplications.
    const int threads = threads_for_product(
        4.0 * element_count(workload.outputs[0].shape) * conv_.taps(), workload.threads);
    const int64_t row_parts = std::min<int64_t>(rows, threads * params.at("tasks_per_thread"));
    const int64_t channel_parts =
        std::min(panels_.count(), std::max(ceil_div(conv_.groups, params.at("channel_block")),
                                           rows < 4 * threads ? threads : int64_t{1}));

    return {[=, this](const Buffers& buffers) {
      parallel_for(row_parts * channel_parts, threads, [&](int64_t index, int) {
        const Range mine = share(rows, row_parts, index / channel_parts);
        const Range panels = share(panels_.count(), channel_parts, index % channel_parts);
        for (int64_t row = mine.begin; row < mine.end; ++row) {
          run_row(describe_row(buffers, y, x, row, panels));
        }
      });
    }};
  }

 private:
  // `row` counts through all images.
  DepthwiseRow describe_row(const Buffers& buffers, const WindowAxis& y, const WindowAxis& x,
                            int64_t row, Range panels) const {
    const int64_t channels = conv_.groups;
    const int64_t channel = panels_.columns_of(panels.begin).begin;
    const Range taps = taps_inside(y, row % y.output);
    const int64_t top = row % y.output * y.stride - y.pad_begin + taps.begin * y.dilation;
    const int64_t input_row = row / y.output * y.input + (taps.size() > 0 ? top : 0);
    const int64_t start = row * x.output * channels + channel;
    return {.x = x,
            .channels = panels_.columns_of(panels.end - 1).end - channel,
            .pixel_stride = channels,
            .input = buffers.input(0) + input_row * x.input * channels + channel,
            .rows = taps.size(),
            .row_stride = y.dilation * x.input * channels,
            .weights = weights_.get() + panels_.offset(panels.begin, taps.begin * x.kernel),
            .taps = panels_.depth(),
            .bias = buffers.input(2) ? buffers.input(2) + channel : nullptr,
            .residual = buffers.input(3) ? buffers.input(3) + start : nullptr,
            .finish = &finish_,
            .output = buffers.output() + start};
  }

  ConvSite conv_;
  Isa isa_;
  Panels panels_;
  std::shared_ptr<float> weights_;
  Finish finish_;
};

}  // namespace

const Tactic kDepthwiseConv = {
    .name = "conv_depthwise", .fit = DepthwiseConv::fit, .prepare = make_kernel<DepthwiseConv>};

}  // namespace burnish
