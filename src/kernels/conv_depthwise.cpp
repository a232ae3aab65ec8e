// Depthwise convolution: one filter for each channel.

#include <algorithm>

#include "base/thread_pool.h"
#include "kernels/depthwise.h"
#include "kernels/gemm.h"
#include "kernels/tactics.h"

namespace burnish {
namespace {

class DepthwiseConv : public Kernel {
 public:
  static Fit fit(const Site& site) {
    const auto conv = ConvSite::of(site);
    return conv && DepthwiseFilters::fits(*conv) ? Fit::kGood : Fit::kNo;
  }

  DepthwiseConv(const Site& site, const Params& /*packing*/)
      : filters_(site.isa, *ConvSite::of(site)) {}

  std::vector<Knob> knobs(const Workload& workload) const override {
    // The same rule as the product before this follows, so each thread finds its part in its cache.
    const int64_t channels = filters_.conv().groups;
    const bool by_channels = element_count(workload.inputs[0].shape) / channels < channels;
    return {DepthwiseFilters::knob(),
            {"split", {0, 1}, by_channels},
            block_knob("channel_block", {32, 64, 128, 256}, channels, kWhole)};
  }

  Step plan(const Workload& workload, const Params& params) const override {
    const DepthwiseRows layer(filters_, workload.inputs[0].shape, params);
    const Panels& panels = filters_.panels();
    const int64_t rows = workload.inputs[0].shape[0] * layer.y().output;
    // Each sum is loaded and stored, which weighs more than its few multiplications.
    const int threads = threads_for_product(
        4.0 * element_count(workload.outputs[0].shape) * panels.depth(), workload.threads);
    const bool by_channels = params.at("split") || rows < threads;
    const int64_t row_parts = std::min<int64_t>(rows, 4 * threads);
    const int64_t blocks = ceil_div(panels.columns(), params.at("channel_block"));
    const int64_t channel_parts =
        std::min(panels.count(), round_up(blocks, by_channels ? threads : 1));

    return {[=, &panels](const Buffers& buffers) {
      parallel_for(row_parts * channel_parts, threads, [&](int64_t index, int) {
        const int64_t row_part = by_channels ? index % row_parts : index / channel_parts;
        const int64_t channel_part = by_channels ? index / row_parts : index % channel_parts;
        run_rows(layer, buffers, share(rows, row_parts, row_part),
                 panels.columns_of(share(panels.count(), channel_parts, channel_part)),
                 panels.columns());
      });
    }};
  }

 private:
  // `rows` count through all images.
  static void run_rows(const DepthwiseRows& layer, const Buffers& buffers, Range rows,
                       Range channels, int64_t stride) {
    const int64_t line = layer.x().input * stride;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const float* image = buffers.input(0) + row / layer.y().output * layer.y().input * line;
      const int64_t start = row * layer.x().output * stride + channels.begin;
      layer.run(row % layer.y().output,
                [&](int64_t y) { return image + y * line + channels.begin; }, stride,
                {.channels = channels,
                 .bias = buffers.input(2),
                 .residual = buffers.input(3) ? buffers.input(3) + start : nullptr,
                 .output = buffers.output() + start,
                 .stride = stride});
    }
  }

  DepthwiseFilters filters_;
};

}  // namespace

const Tactic kDepthwiseConv = {
    .name = "conv_depthwise", .fit = DepthwiseConv::fit, .prepare = make_kernel<DepthwiseConv>};

}  // namespace burnish
