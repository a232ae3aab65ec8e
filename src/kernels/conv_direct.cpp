// Direct convolution: one matrix product for each group.

#include <algorithm>
#include <utility>

#include "base/thread_pool.h"
#include "kernels/conv_product.h"
#include "kernels/gemm_cost.h"
#include "kernels/tactics.h"

namespace burnish {
namespace {

// All but A and B.
GemmOperands results(const Filters& filters, const Buffers& buffers, int64_t position,
                     int64_t channel) {
  const int64_t stride = filters.conv().out_channels();
  const int64_t start = position * stride + channel;
  return {.c = buffers.output() + start,
          .c_stride = stride,
          .bias = buffers.input(2) ? buffers.input(2) + channel : nullptr,
          .residual = buffers.input(3) ? buffers.input(3) + start : nullptr,
          .finish = &filters.finish()};
}

ConvSite conv_at(const Site& site) { return *ConvSite::of(site, 1, site.attributes()); }

std::vector<Knob> packings(const Site& site) {
  return {Panels::knob(site.isa, conv_at(site).group_out)};
}

class DirectConv : public Kernel {
 public:
  static Fit fit(const Site& site) { return ConvSite::of(site) ? Fit::kGood : Fit::kNo; }

  explicit DirectConv(Filters filters) : filters_(std::move(filters)) {}
  DirectConv(const Site& site, const Params& packing)
      : filters_(site.isa, conv_at(site), packing.at("vectors")) {}

  std::vector<Knob> knobs(const Workload& workload) const override {
    return GemmGrid::knobs(filters_.panels(), positions(workload.outputs[0].shape));
  }

  double estimate(const Workload& workload, const Params& params) const override {
    return estimate_product(filters_.panels(), filters_.conv().groups,
                            positions(workload.outputs[0].shape), workload.threads, params);
  }

  Step plan(const Workload& workload, const Params& params) const override {
    const ConvSite& conv = filters_.conv();
    const GemmGrid grid(Gemm(filters_.panels(), params), conv.groups,
                        positions(workload.outputs[0].shape), workload.threads, params);
    const Windows windows(conv, workload.inputs[0].shape, Deal::of(grid));
    const Gemm gemm(filters_.panels(), params, windows.segments());
    const bool by_groups = params.at("split");
    // The scratch holds weights that the model computes, the threads' tables, and the padded input.
    const int64_t late_weights = filters_.packed() ? 0 : filters_.packed_size();
    const int64_t table = windows.table_size(grid.max_rows());
    const int64_t padded = late_weights + grid.threads() * table;

    const auto run = [=, this, &conv](const Buffers& buffers) {
      auto* scratch = reinterpret_cast<float*>(buffers.scratch);
      if (late_weights > 0) filters_.pack(buffers.input(1), scratch, grid.threads());
      const float* weights = late_weights > 0 ? scratch : filters_.packed();
      const float* input = windows.pad(buffers.input(0), scratch + padded, grid.threads());
      parallel_for(grid.size(), grid.threads(), [&](int64_t index, int thread) {
        // Groups share cache lines of the input and the output, so by default they vary fastest.
        const int64_t parts = grid.size() / conv.groups;
        const auto [group, rows, panels] =
            grid[by_groups ? index : index % conv.groups * parts + index / conv.groups];
        GemmOperands operands = results(filters_, buffers, rows.begin, group * conv.group_out);
        windows.point(operands, input + group * conv.group_in, rows,
                      scratch + late_weights + thread * table);
        operands.b = weights + group * filters_.panels().size();
        gemm.run(operands, {0, rows.size()}, panels);
      });
    };
    return {run, (padded + windows.padded_size()) * sizeof(float)};
  }

 private:
  Filters filters_;
};

// Groups narrower than a vector leave lanes idle and store through masks. This many neighbours are
// better joined, as one group whose weights are zero between them.
int64_t groups_to_join(const ConvSite& conv, Isa isa) {
  int64_t joined = 1;
  for (int64_t count = 2; (count - 1) * conv.group_out < tile_set(isa).lanes; ++count) {
    if (conv.groups % count == 0) joined = count;
  }
  return joined;
}

Fit fit_joined(const Site& site) {
  const auto conv = ConvSite::of(site);
  return conv && conv->weights && groups_to_join(*conv, site.isa) > 1 ? Fit::kGood : Fit::kNo;
}

std::unique_ptr<Kernel> prepare_joined(const Site& site, const Params& /*packing*/) {
  ConvSite conv = conv_at(site);
  const int64_t joined = groups_to_join(conv, site.isa);
  const int64_t filter = conv.group_in * conv.taps();
  std::vector<float> weights(conv.out_channels() * joined * filter);
  for (int64_t out = 0; out < conv.out_channels(); ++out) {
    const int64_t place = out * joined + out / conv.group_out % joined;
    std::copy_n(conv.weights + out * filter, filter, &weights[place * filter]);
  }
  conv.weights = weights.data();
  conv.groups /= joined;
  conv.group_in *= joined;
  conv.group_out *= joined;
  return std::make_unique<DirectConv>(Filters(site.isa, conv));
}

// Scales the weights instead of the input, of which there is more.
class GatedConv : public Kernel {
 public:
  static Fit fit(const Site& site) {
    return site.node.op == "cpu.GatedConv" ? Fit::kGood : Fit::kNo;
  }

  GatedConv(const Site& site, const Params& packing)
      : filters_(site.isa, conv_at(site), packing.at("vectors")) {}

  std::vector<Knob> knobs(const Workload& workload) const override {
    const Shape& output = workload.outputs[0].shape;
    return GemmGrid::knobs(filters_.panels(), positions(output) / output[0]);
  }

  Step plan(const Workload& workload, const Params& params) const override {
    const Panels& panels = filters_.panels();
    const int64_t images = workload.outputs[0].shape[0];
    const int64_t area = positions(workload.outputs[0].shape) / images;
    const Gemm gemm(panels, params);
    const GemmGrid grid(gemm, images, area, workload.threads, params);

    const auto run = [=, this, &panels](const Buffers& buffers) {
      auto* scaled = reinterpret_cast<float*>(buffers.scratch);
      const int threads = threads_for_product(4.0 * images * panels.size(), grid.threads());
      parallel_for(images * panels.count(), threads, [&](int64_t index, int) {
        const int64_t image = index / panels.count();
        panels.scale_rows(index % panels.count(), filters_.packed(),
                          buffers.input(4) + image * panels.depth(),
                          scaled + image * panels.size());
      });
      parallel_for(grid.size(), grid.threads(), [&](int64_t index, int) {
        const GemmGrid::Task task = grid[index];
        GemmOperands operands = results(filters_, buffers, task.batch * area, 0);
        operands.a = buffers.input(0) + task.batch * area * panels.depth();
        operands.a_stride = panels.depth();
        operands.b = scaled + task.batch * panels.size();
        gemm.run(operands, task.rows, task.panels);
      });
    };
    return {run, images * panels.size() * sizeof(float)};
  }

 private:
  Filters filters_;
};

}  // namespace

const Tactic kDirectConv = {.name = "conv_direct",
                            .fit = DirectConv::fit,
                            .packings = packings,
                            .prepare = make_kernel<DirectConv>};
// Approximate, because zero times an infinity in one group is a NaN in its neighbours.
const Tactic kJoinedConv = {
    .name = "conv_joined", .approximate = true, .fit = fit_joined, .prepare = prepare_joined};
const Tactic kGatedConv = {.name = "conv_gated",
                           .fit = GatedConv::fit,
                           .packings = packings,
                           .prepare = make_kernel<GatedConv>};

}  // namespace burnish
