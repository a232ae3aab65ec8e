// Direct convolution, of any rank, with groups, strides and dilation: a matrix product whose rows
// are the windows, read in place. With channels last, a window is a few contiguous segments at the
// same offsets from every position. Padding would break that, so a padded copy is made first; it
// costs one pass over the input against the product's hundreds. A 1x1 convolution needs neither.

#include <algorithm>

#include <utility>

#include "base/memory.h"
#include "base/thread_pool.h"
#include "ir/elements.h"
#include "kernels/conv_site.h"
#include "kernels/gemm.h"
#include "kernels/tactics.h"

namespace burnish {
namespace {

// The input with its padding written out, and where the windows lie in it.
class PaddedInput {
 public:
  PaddedInput(const ConvSite& conv, const Shape& input)
      : window_(conv.window(input)), images_(input[0]), channels_(input.back()) {
    shape_ = {images_};
    for (const WindowAxis& axis : window_) {
      shape_.push_back(axis.pad_begin + axis.input + axis.pad_end);
    }
    shape_.push_back(channels_);
    size_ = shape_ == input ? 0 : element_count(shape_);
    strides_ = strides_of(shape_);
  }

  // In floats. Zero if there is no padding, and the input itself will do.
  int64_t size() const { return size_; }

  // Empty if the windows are simply the rows of a matrix.
  Ints window_offsets() const {
    const auto pointwise = [](const WindowAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1;
    };
    if (std::ranges::all_of(window_, pointwise)) return {};
    Ints offsets = spread({0}, images_, strides_[0]);
    for (size_t i = 0; i < window_.size(); ++i) {
      offsets = spread(offsets, window_[i].output, window_[i].stride * strides_[i + 1]);
    }
    return offsets;
  }

  // One for each tap, with neighbours joined.
  std::vector<Segment> segments(int64_t depth) const {
    Ints taps = {0};
    for (size_t i = 0; i < window_.size(); ++i) {
      taps = spread(taps, window_[i].kernel, window_[i].dilation * strides_[i + 1]);
    }
    std::vector<Segment> segments;
    for (const int64_t tap : taps) {
      if (segments.empty() || segments.back().offset + segments.back().depth != tap) {
        segments.push_back({tap, 0});
      }
      segments.back().depth += depth;
    }
    return segments;
  }

  void fill(const float* input, float* padded, int threads) const {
    const int64_t lines = size_ / strides_[window_.size() - 1];
    parallel_for(threads, threads, [&](int64_t part, int) {
      const Range mine = share(lines, threads, part);
      for (int64_t line = mine.begin; line < mine.end; ++line) fill_line(input, padded, line);
    });
  }

 private:
  // A line runs along the last spatial axis.
  void fill_line(const float* input, float* padded, int64_t line) const {
    const WindowAxis& last = window_.back();
    const int64_t length = strides_[window_.size() - 1];
    const int64_t payload = last.input * channels_;
    float* target = padded + line * length;

    int64_t source = 0;
    int64_t stride = payload;
    for (size_t i = window_.size() - 1; i-- > 0; stride *= window_[i].input) {
      const int64_t position = line % shape_[i + 1] - window_[i].pad_begin;
      line /= shape_[i + 1];
      if (position < 0 || position >= window_[i].input) {
        std::fill_n(target, length, 0.0F);
        return;
      }
      source += position * stride;
    }
    target = std::fill_n(target, last.pad_begin * channels_, 0.0F);
    target = std::copy_n(input + source + line * stride, payload, target);
    std::fill_n(target, last.pad_end * channels_, 0.0F);
  }

  Window window_;
  int64_t images_;
  int64_t channels_;
  Shape shape_;
  Ints strides_;
  int64_t size_;
};

class DirectConv : public Kernel {
 public:
  static Fit fit(const Site& site) { return ConvSite::of(site) ? Fit::kGood : Fit::kNo; }

  static std::vector<Knob> packings(const Site& site) {
    return {Panels::knob(site.isa, ConvSite::of(site)->group_out)};
  }

  DirectConv(const Site& site, const Params& packing)
      : conv_(*ConvSite::of(site)),
        panels_(site.isa, packing.at("vectors"), conv_.taps() * conv_.group_in, conv_.group_out),
        finish_(site.isa, Activation::read(site.attributes())) {
    if (!conv_.weights) return;
    weights_ = allocate_array<float>(packed_size());
    pack(conv_.weights, weights_.get(), usable_cores());
  }

  std::vector<Knob> knobs(const Workload& workload) const override {
    return GemmGrid::knobs(panels_, positions(workload));
  }

  Step plan(const Workload& workload, const Params& params) const override {
    const PaddedInput padded(conv_, workload.inputs[0].shape);
    const Gemm gemm(panels_, params, padded.segments(conv_.group_in));
    const GemmGrid grid(gemm, conv_.groups, positions(workload), workload.threads, params);
    // Weights that are computed by the model are packed on every run, at the start of the scratch.
    const int64_t late_weights = weights_ ? 0 : packed_size();

    auto run = [=, this, offsets = padded.window_offsets()](const Buffers& buffers) {
      auto* scratch = reinterpret_cast<float*>(buffers.scratch);
      if (!weights_) pack(buffers.input(1), scratch, grid.threads());
      if (padded.size() > 0) padded.fill(buffers.input(0), scratch + late_weights, grid.threads());
      const GemmOperands operands = {
          .a = padded.size() > 0 ? scratch + late_weights : buffers.input(0),
          .a_stride = conv_.in_channels(),
          .row_offsets = offsets.empty() ? nullptr : offsets.data(),
          .b = weights_ ? weights_.get() : scratch,
          .c = buffers.output(),
          .c_stride = conv_.out_channels(),
          .bias = buffers.input(2),
          .residual = buffers.input(3),
          .finish = &finish_};
      parallel_for(grid.size(), grid.threads(), [&](int64_t index, int) {
        const GemmGrid::Task task = grid[index];
        gemm.run(for_group(operands, task.batch), task.rows, task.panels);
      });
    };
    return {std::move(run), (late_weights + padded.size()) * sizeof(float)};
  }

 private:
  int64_t packed_size() const { return conv_.groups * panels_.size(); }

  int64_t positions(const Workload& workload) const {
    return element_count(workload.outputs[0].shape) / conv_.out_channels();
  }

  // From [output][input][tap] to rows in the windows' order, [tap][input].
  void pack(const float* weights, float* packed, int threads) const {
    const int64_t taps = conv_.taps();
    parallel_for(conv_.groups * panels_.count(), threads, [&](int64_t index, int) {
      const int64_t group = index / panels_.count();
      const float* from = weights + group * conv_.group_out * panels_.depth();
      for (int64_t tap = 0; tap < taps; ++tap) {
        panels_.pack_panel(index % panels_.count(), share(panels_.depth(), taps, tap),
                           {from + tap, taps, panels_.depth()}, packed + group * panels_.size());
      }
    });
  }

  GemmOperands for_group(GemmOperands operands, int64_t group) const {
    const int64_t column = group * conv_.group_out;
    operands.a += group * conv_.group_in;
    operands.b += group * panels_.size();
    operands.c += column;
    if (operands.bias) operands.bias += column;
    if (operands.residual) operands.residual += column;
    return operands;
  }

  ConvSite conv_;
  Panels panels_;
  Finish finish_;
  std::shared_ptr<float> weights_;
};

}  // namespace

const Tactic kDirectConv = {.name = "conv_direct",
                            .fit = DirectConv::fit,
                            .packings = DirectConv::packings,
                            .prepare = make_kernel<DirectConv>};

}  // namespace burnish
