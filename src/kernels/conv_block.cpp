// A depthwise convolution together with the convolutions around it. The tensors between them are
// the largest in a mobile network and have the least arithmetic done on them, so here they exist
// only a few rows at a time: each task walks down a band of the image, expanding rows into a ring,
// filtering them and projecting the result.

#include <algorithm>
#include <optional>

#include "base/thread_pool.h"
#include "kernels/conv_product.h"
#include "kernels/depthwise.h"
#include "kernels/tactics.h"

namespace burnish {
namespace {

std::optional<ConvSite> stage_of(const Site& site, const BlockStage& stage) {
  return ConvSite::of(site, stage.weights, stage.read(site.attributes()));
}

struct Stages {
  std::optional<Filters> expand;
  DepthwiseFilters depthwise;
  std::optional<Filters> project;

  Shape middle(const Shape& input) const { return expand ? expand->conv().output(input) : input; }
  // The units in which channels are dealt out.
  const Panels& panels() const { return expand ? expand->panels() : depthwise.panels(); }
};

class BlockStep {
 public:
  BlockStep(const Stages& stages, const Workload& workload, const Params& params)
      : stages_(stages),
        layer_(stages.depthwise, stages.middle(workload.inputs[0].shape), params),
        images_(workload.inputs[0].shape[0]),
        channels_(stages.depthwise.conv().groups),
        step_(std::min(layer_.y().output, ceil_div(params.at("positions"), layer_.x().output))),
        ring_rows_((step_ - 1) * layer_.y().stride + (layer_.y().kernel - 1) * layer_.y().dilation +
                   1) {
    ring_rows_ = std::min(ring_rows_, layer_.y().input);
    if (stages.expand) {
      windows_.emplace(stages.expand->conv(), workload.inputs[0].shape);
      expand_.emplace(Gemm::with_defaults(stages.expand->panels(), windows_->segments()));
    }
    if (stages.project) project_.emplace(Gemm::with_defaults(stages.project->panels()));

    const int64_t rows = images_ * layer_.y().output;
    threads_ = threads_for_product(64.0 * rows * layer_.x().output * channels_, workload.threads);
    // Neighbouring bands both expand the rows between them, whereas channels share no work.
    const int64_t panels = stages.panels().count();
    const int64_t blocks = stages.project ? 1 : ceil_div(channels_, params.at("channel_block"));
    by_channels_ = !stages.project && params.at("split");
    channel_parts_ = std::min(panels, round_up(blocks, by_channels_ ? threads_ : 1));
    bands_ = std::min(rows, by_channels_ ? std::max<int64_t>(1, threads_ / channel_parts_)
                                         : threads_ * params.at("bands"));
    width_ = round_up(
        std::min(channels_, ceil_div(panels, channel_parts_) * stages.panels().width()), 16);
  }

  size_t scratch_bytes() const { return (threads_ * own_size() + padded_size()) * sizeof(float); }

  void operator()(const Buffers& buffers) const {
    auto* scratch = reinterpret_cast<float*>(buffers.scratch);
    const int64_t own = own_size();
    const float* input = buffers.input(0);
    if (windows_) input = windows_->pad(input, scratch + threads_ * own, threads_);

    const int64_t height = layer_.y().output;
    parallel_for(bands_ * channel_parts_, threads_, [&](int64_t index, int thread) {
      const Range band =
          share(images_ * height, bands_, by_channels_ ? index % bands_ : index / channel_parts_);
      const int64_t part = by_channels_ ? index / bands_ : index % channel_parts_;
      Walk walk = {buffers, input, scratch + thread * own,
                   share(stages_.panels().count(), channel_parts_, part)};
      for (walk.image = band.begin / height; walk.image * height < band.end; ++walk.image) {
        const int64_t top = walk.image * height;
        run(walk, {std::max<int64_t>(0, band.begin - top), std::min(height, band.end - top)});
      }
    });
  }

 private:
  struct Walk {
    const Buffers& buffers;
    const float* input;
    float* scratch;
    Range panels;
    int64_t image = 0;
  };

  int64_t ring_size() const { return expand_ ? ring_rows_ * layer_.x().input * width_ : 0; }
  int64_t filtered_size() const { return project_ ? step_ * layer_.x().output * width_ : 0; }
  // The scratch of one thread: the ring, the filtered rows, and the table of windows.
  int64_t own_size() const {
    return ring_size() + filtered_size() +
           (windows_ ? windows_->table_size(ring_rows_ * layer_.x().input) : 0);
  }
  int64_t padded_size() const { return windows_ ? windows_->padded_size() : 0; }
  float* ring_row(const Walk& walk, int64_t row) const {
    return walk.scratch + row % ring_rows_ * layer_.x().input * width_;
  }

  void run(const Walk& walk, Range rows) const {
    int64_t expanded = 0;
    for (int64_t first = rows.begin; first < rows.end; first += step_) {
      const Range now = {first, std::min(rows.end, first + step_)};
      const Range needed = layer_.reach(now);
      if (expand_) expand(walk, {std::max(expanded, needed.begin), needed.end});
      expanded = needed.end;
      filter(walk, now);
      if (project_) project(walk, now);
    }
  }

  void expand(const Walk& walk, Range rows) const {
    const Filters& filters = *stages_.expand;
    const int64_t line = layer_.x().input;
    for (int64_t row = rows.begin, count = 0; row < rows.end; row += count) {
      count = std::min(rows.end - row, ring_rows_ - row % ring_rows_);
      GemmOperands operands = {.b = filters.packed(),
                               .c = ring_row(walk, row),
                               .c_stride = width_,
                               .first_column = filters.panels().columns_of(walk.panels).begin,
                               .bias = walk.buffers.input(kExpand.bias()),
                               .finish = &filters.finish()};
      const int64_t first = (walk.image * layer_.y().input + row) * line;
      windows_->point(operands, walk.input, {first, first + count * line},
                      walk.scratch + ring_size() + filtered_size());
      expand_->run(operands, {0, count * line}, walk.panels);
    }
  }

  void filter(const Walk& walk, Range rows) const {
    const Range channels = stages_.panels().columns_of(walk.panels);
    const auto locate = [&](int64_t row) -> const float* {
      if (expand_) return ring_row(walk, row);
      return walk.input + (walk.image * layer_.y().input + row) * layer_.x().input * channels_ +
             channels.begin;
    };
    const int64_t stride = project_ ? width_ : channels_;
    float* output =
        project_ ? walk.scratch + ring_size()
                 : walk.buffers.output() + position(walk, rows.begin) * stride + channels.begin;
    for (int64_t row = rows.begin; row < rows.end; ++row, output += layer_.x().output * stride) {
      layer_.run(row, locate, expand_ ? width_ : channels_,
                 {.channels = channels,
                  .bias = walk.buffers.input(kDepthwise.bias()),
                  .output = output,
                  .stride = stride});
    }
  }

  void project(const Walk& walk, Range rows) const {
    const Filters& filters = *stages_.project;
    const int64_t start = position(walk, rows.begin) * filters.panels().columns();
    const float* residual = walk.buffers.input(kBlockResidual);
    project_->run({.a = walk.scratch + ring_size(),
                   .a_stride = width_,
                   .b = filters.packed(),
                   .c = walk.buffers.output() + start,
                   .c_stride = filters.panels().columns(),
                   .bias = walk.buffers.input(kProject.bias()),
                   .residual = residual ? residual + start : nullptr,
                   .finish = &filters.finish()},
                  rows.size() * layer_.x().output);
  }

  // Of an output row's first pixel, counted through all images.
  int64_t position(const Walk& walk, int64_t row) const {
    return (walk.image * layer_.y().output + row) * layer_.x().output;
  }

  const Stages& stages_;
  DepthwiseRows layer_;
  std::optional<Windows> windows_;
  std::optional<Gemm> expand_;
  std::optional<Gemm> project_;
  int64_t images_;
  int64_t channels_;
  int64_t step_;  // Output rows at a time.
  int64_t ring_rows_;
  int threads_ = 1;
  bool by_channels_ = false;
  int64_t bands_ = 1;
  int64_t channel_parts_ = 1;
  int64_t width_ = 0;  // The floats that a position takes in scratch.
};

class Block : public Kernel {
 public:
  static Fit fit(const Site& site) {
    const bool fits =
        site.node.op == "cpu.Block" && DepthwiseFilters::fits(stage_of(site, kDepthwise).value());
    return fits ? Fit::kGood : Fit::kNo;
  }

  Block(const Site& site, const Params& /*packing*/)
      : stages_{.depthwise = {site.isa, *stage_of(site, kDepthwise)}} {
    if (const auto conv = stage_of(site, kExpand)) stages_.expand.emplace(site.isa, *conv);
    if (const auto conv = stage_of(site, kProject)) stages_.project.emplace(site.isa, *conv);
  }

  std::vector<Knob> knobs(const Workload& workload) const override {
    std::vector<Knob> knobs = {
        DepthwiseFilters::knob(), {"positions", {24, 48, 96, 224}, 96}, {"bands", {1, 2, 4}, 1}};
    if (stages_.project) return knobs;
    const Shape middle = stages_.middle(workload.inputs[0].shape);
    const bool is_deep = element_count(middle) / middle.back() < 4 * middle.back();
    // Thin bands would spend much of their time on the rows that they share.
    const bool is_short = middle[0] * middle[1] < 8 * workload.threads;
    knobs.push_back({"split", {0, 1}, is_deep || is_short});
    knobs.push_back(block_knob("channel_block", {16, 32, 48, 96, 192}, middle.back(), 96));
    return knobs;
  }

  Step plan(const Workload& workload, const Params& params) const override {
    const BlockStep step(stages_, workload, params);
    return {step, step.scratch_bytes()};
  }

 private:
  Stages stages_;
};

}  // namespace

const Tactic kConvBlock = {
    .name = "conv_block", .version = 2, .fit = Block::fit, .prepare = make_kernel<Block>};

}  // namespace burnish
