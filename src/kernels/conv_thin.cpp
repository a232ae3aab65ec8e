// Convolutions with fewer outputs than a vector has lanes: filters of signals, masks, and the last
// layers of vocoders and image generators. Tiles would leave most lanes idle, so each output is a
// dot product along its window instead.

#include <algorithm>
#include <vector>

#include "base/thread_pool.h"
#include "kernels/conv_product.h"
#include "kernels/simd/matvec.h"
#include "kernels/tactics.h"

namespace burnish {
namespace {

class ThinConv : public Kernel {
 public:
  static Fit fit(const Site& site) {
    const auto conv = ConvSite::of(site);
    const int lanes = tile_set(site.isa).lanes;
    if (!conv || !conv->weights || conv->groups != 1 || conv->group_out >= lanes) return Fit::kNo;
    const bool dilated = site.attributes().get<Ints>("dilations", {1}).back() != 1;
    const int64_t segment = conv->group_in * (dilated ? 1 : conv->kernel.back());
    const int64_t depth = conv->group_in * conv->taps();
    // In multiply-adds, of which a tile takes one for each step of depth.
    constexpr int64_t kSumOfLanes = 6;
    const int64_t dot = depth / segment * (ceil_div(segment, lanes) + 1) + kSumOfLanes;
    return 3 * conv->group_out * dot < 2 * depth ? Fit::kGood : Fit::kPossible;
  }

  ThinConv(const Site& site, const Params& /*packing*/)
      : conv_(*ConvSite::of(site)),
        depth_(conv_.group_in * conv_.taps()),
        filters_(conv_.group_out * depth_),
        dot_rows_(matvec(site.isa).dot_rows),
        activation_(conv_.activation()),
        activate_(activate_fn(site.isa, activation_.kind)) {
    // From [output][input][tap] to the windows' order, [output][tap][input].
    const int64_t taps = conv_.taps();
    for (int64_t i = 0; i < std::ssize(filters_); ++i) {
      filters_[i / depth_ * depth_ + i % taps * conv_.group_in + i % depth_ / taps] =
          conv_.weights[i];
    }
  }

  Step plan(const Workload& workload, const Params& /*params*/) const override {
    const int64_t positions = element_count(workload.outputs[0].shape) / conv_.group_out;
    const int threads =
        threads_for_product(2.0 * positions * std::ssize(filters_), workload.threads);
    const int64_t blocks = ceil_div(positions, kBlock);
    const Windows windows(conv_, workload.inputs[0].shape, {blocks, kBlock, threads});
    const int64_t table = windows.table_size(kBlock);
    const auto run = [=, this](const Buffers& buffers) {
      auto* scratch = reinterpret_cast<float*>(buffers.scratch);
      const float* input = windows.pad(buffers.input(0), scratch + threads * table, threads);
      parallel_for(blocks, threads, [&](int64_t block, int thread) {
        const Range rows = {block * kBlock, std::min(positions, (block + 1) * kBlock)};
        GemmOperands operands;
        windows.point(operands, input, rows, scratch + thread * table);
        filter(buffers, operands, windows.segments(), rows);
      });
    };
    return {run, (threads * table + windows.padded_size()) * sizeof(float)};
  }

 private:
  // Positions, whose windows stay in the cache while each filter passes over them.
  static constexpr int64_t kBlock = 64;

  void filter(const Buffers& buffers, const GemmOperands& windows,
              std::span<const Segment> segments, Range rows) const {
    const int64_t channels = conv_.group_out;
    const int64_t size = rows.size() * channels;
    float* to = buffers.output() + rows.begin * channels;
    for (int64_t channel = 0; channel < channels; ++channel) {
      dot_rows_({windows.a, windows.row_offsets, windows.a_stride, segments, rows.size(),
                 &filters_[channel * depth_], to + channel, channels});
      if (const float* bias = buffers.input(2)) {
        for (int64_t i = channel; i < size; i += channels) to[i] += bias[channel];
      }
    }
    if (const float* residual = buffers.input(3)) {
      for (int64_t i = 0; i < size; ++i) to[i] += residual[rows.begin * channels + i];
    }
    if (activate_) activate_(activation_, to, to, 1, size, size);
  }

  ConvSite conv_;
  int64_t depth_;
  std::vector<float> filters_;
  void (*dot_rows_)(const RowDots&);
  Activation activation_;
  ActivateFn activate_;
};

}  // namespace

const Tactic kThinConv = {
    .name = "conv_thin", .fit = ThinConv::fit, .prepare = make_kernel<ThinConv>};

}  // namespace burnish
