// cpu.Affine, as the depthwise convolution of a single tap that it is.

#include <algorithm>

#include "base/thread_pool.h"
#include "kernels/gemm.h"
#include "kernels/simd/depthwise.h"
#include "kernels/tactics.h"

namespace burnish {
namespace {

constexpr size_t kFirstPart = 2;

class Affine : public Kernel {
 public:
  static Fit fit(const Site& site) {
    return site.node.op == "cpu.Affine" && site.constant(0) ? Fit::kGood : Fit::kNo;
  }

  Affine(const Site& site, const Params& /*packing*/)
      : finish_(site.isa, Activation::read(site.attributes())),
        run_row_(depthwise_fn(site.isa, {}, kTile)) {
    const auto scales = site.constant(0)->values<float>();
    scales_.assign(scales.begin(), scales.end());
    // Weights are read in whole vectors.
    scales_.resize(scales.size() + tile_set(site.isa).lanes);
  }

  Step plan(const Workload& workload, const Params& /*params*/) const override {
    constexpr int64_t kBlock = 4 * kTile;
    const int64_t size = element_count(workload.outputs[0].shape);
    const int64_t channels = workload.outputs[0].shape.back();
    const int64_t rows = size / channels;
    const int threads = threads_for_product(8.0 * size, workload.threads);
    Ints widths;
    for (size_t i = kFirstPart; i < workload.inputs.size(); ++i)
      widths.push_back(workload.inputs[i].shape.back());

    return {[=, this](const Buffers& buffers) {
      parallel_for(ceil_div(rows, kBlock), threads, [&](int64_t block, int) {
        const int64_t first = block * kBlock;
        const int64_t count = std::min(kBlock, rows - first);
        int64_t channel = 0;
        for (size_t part = 0; part < widths.size(); channel += widths[part++]) {
          const float* input = buffers.input(kFirstPart + part) + first * widths[part];
          run_row_({.x = {.input = count, .output = count},
                    .channels = widths[part],
                    .input_stride = widths[part],
                    .output_stride = channels,
                    .inputs = &input,
                    .rows = 1,
                    .weights = &scales_[channel],
                    .taps = 1,
                    .bias = buffers.input(1) + channel,
                    .finish = &finish_,
                    .output = buffers.output() + first * channels + channel});
        }
      });
    }};
  }

 private:
  static constexpr int kTile = kDepthwiseTiles[0];

  Finish finish_;
  DepthwiseFn run_row_;
  std::vector<float> scales_;
};

}  // namespace

const Tactic kAffine = {.name = "affine", .fit = Affine::fit, .prepare = make_kernel<Affine>};

}  // namespace burnish
