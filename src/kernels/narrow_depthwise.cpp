// Depthwise convolution between bytes. A filter has too few taps for dot products to pay, so the
// gain is in memory: rows are widened into a ring in cache, filtered as floats and rounded at once.

#include <algorithm>

#include "base/thread_pool.h"
#include "kernels/depthwise.h"
#include "kernels/gemm.h"
#include "kernels/narrow_site.h"
#include "kernels/tactics.h"

namespace burnish {
namespace {

ConvSite conv_with_weights(const Site& site) {
  ConvSite conv = narrow_conv(site);
  conv.weights = site.constant(1)->values<float>().data();
  return conv;
}

class DepthwiseStep {
 public:
  DepthwiseStep(const DepthwiseFilters& filters, const NarrowOutput& output,
                const Workload& workload, const Params& params)
      : output_(output),
        layer_(filters, workload.inputs[0].shape, params),
        widens_(workload.inputs[0].dtype != DType::kFloat32),
        channels_(filters.conv().groups),
        rows_(workload.inputs[0].shape[0] * layer_.y().output),
        ring_rows_(std::min(layer_.y().input, (layer_.y().kernel - 1) * layer_.y().dilation + 1)),
        threads_(threads_for_product(
            4.0 * element_count(workload.outputs[0].shape) * filters.conv().taps(),
            workload.threads)),
        by_channels_(params.at("split") || rows_ < threads_),
        group_(4 * filters.panels().width()),
        groups_(ceil_div(channels_, group_)) {
    const int64_t blocks = ceil_div(channels_, params.at("channel_block"));
    channel_parts_ = std::min(groups_, round_up(blocks, by_channels_ ? threads_ : 1));
    // Neighbouring bands both widen the rows between them, so there are few.
    bands_ = std::min(rows_, by_channels_ ? ceil_div(threads_, channel_parts_) : threads_);
    width_ = round_up(std::min(channels_, ceil_div(groups_, channel_parts_) * group_), 16);
  }

  size_t scratch_bytes() const { return threads_ * own_size() * sizeof(float); }

  void operator()(const Buffers& buffers) const {
    parallel_for(bands_ * channel_parts_, threads_, [&](int64_t index, int thread) {
      const int64_t band = by_channels_ ? index % bands_ : index / channel_parts_;
      const int64_t part = by_channels_ ? index / bands_ : index % channel_parts_;
      const Range groups = share(groups_, channel_parts_, part);
      run(buffers, share(rows_, bands_, band),
          {groups.begin * group_, std::min(channels_, groups.end * group_)},
          reinterpret_cast<float*>(buffers.scratch) + thread * own_size());
    });
  }

 private:
  int64_t ring_size() const { return widens_ ? ring_rows_ * layer_.x().input * width_ : 0; }
  int64_t own_size() const { return ring_size() + layer_.x().output * width_; }

  // `rows` count through all images, and so do the input's.
  void run(const Buffers& buffers, Range rows, Range channels, float* scratch) const {
    const int64_t line = layer_.x().input;
    const Levels levels = levels_at(buffers, kInputScale);
    const auto in_ring = [&](int64_t y) { return scratch + y % ring_rows_ * line * width_; };
    const auto in_input = [&](int64_t y) { return y * line * channels_ + channels.begin; };
    float* sums = scratch + ring_size();
    int64_t widened = 0;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t top = row / layer_.y().output * layer_.y().input;
      const int64_t y = row % layer_.y().output;
      const Range needed = layer_.reach({y, y + 1});
      for (widened = std::max(widened, top + needed.begin); widens_ && widened < top + needed.end;
           ++widened) {
        output_.functions().bytes_to_floats(
            {line, channels.size(), buffers.input<uint8_t>(0) + in_input(widened), channels_,
             in_ring(widened), width_},
            levels);
      }
      const auto locate = [&](int64_t i) -> const float* {
        return widens_ ? in_ring(top + i) : buffers.input(0) + in_input(top + i);
      };
      layer_.run(
          y, locate, widens_ ? width_ : channels_,
          {.channels = channels, .bias = buffers.input(2), .output = sums, .stride = width_});

      const int64_t count = layer_.x().output;
      Ending ending = output_.ending(buffers, {row * count, (row + 1) * count}, channels);
      ending.bias = nullptr;
      ending.sums = sums;
      ending.sums_stride = width_;
      output_.functions().end(ending);
    }
  }

  const NarrowOutput& output_;
  DepthwiseRows layer_;
  bool widens_;
  int64_t channels_;
  int64_t rows_;
  int64_t ring_rows_;
  int threads_;
  bool by_channels_;
  int64_t group_;  // Channels are dealt out in the fours of vectors that an Ending is quickest on.
  int64_t groups_;
  int64_t channel_parts_ = 1;
  int64_t bands_ = 1;
  int64_t width_ = 0;  // The floats that a position takes in scratch.
};

class NarrowDepthwise : public Kernel {
 public:
  static Fit fit(const Site& site) {
    const bool fits = site.node.op == "cpu.NarrowConv" && site.input(1).dtype == DType::kFloat32 &&
                      DepthwiseFilters::fits(conv_with_weights(site));
    return fits ? Fit::kGood : Fit::kNo;
  }

  NarrowDepthwise(const Site& site, const Params& /*packing*/)
      : filters_(site.isa, conv_with_weights(site)), output_(site, filters_.conv().groups) {}

  std::vector<Knob> knobs(const Workload& workload) const override {
    const Shape& input = workload.inputs[0].shape;
    const int64_t channels = input.back();
    // The ring and a row of sums should stay in L1.
    const int64_t column = (filters_.conv().kernel[0] + 1) * input[input.size() - 2];
    return {DepthwiseFilters::knob(),
            {"split", {0, 1}, element_count(input) / channels < channels},
            block_knob("channel_block", {32, 64, 128, 256}, channels,
                       this_cpu().l1_bytes / 2 / (column * sizeof(float)))};
  }

  Step plan(const Workload& workload, const Params& params) const override {
    const DepthwiseStep step(filters_, output_, workload, params);
    return {step, step.scratch_bytes()};
  }

 private:
  DepthwiseFilters filters_;
  NarrowOutput output_;
};

}  // namespace

const Tactic kNarrowDepthwise = {.name = "narrow_depthwise",
                                 .fit = NarrowDepthwise::fit,
                                 .prepare = make_kernel<NarrowDepthwise>};

}  // namespace burnish
