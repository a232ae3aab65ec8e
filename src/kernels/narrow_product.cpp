// Convolutions and dense layers over bytes and 16-bit floats. A task is cut into blocks whose raw
// sums fit in L1. Each is multiplied over its whole depth and then ended, so no wide value ever
// reaches memory.

#include <algorithm>
#include <array>

#include "base/thread_pool.h"
#include "kernels/narrow_windows.h"
#include "kernels/tactics.h"

namespace burnish {
namespace {

class NarrowStep {
 public:
  NarrowStep(const NarrowFilters& filters, const NarrowOutput& output, const Operand& input,
             const Workload& workload, const Params& params)
      : filters_(filters),
        output_(output),
        grid_(filters.panels(), filters.tiles().rows, filters.conv().groups,
              positions(workload.outputs[0].shape), workload.threads, params),
        inputs_(filters, input.dtype, input.shape, Deal::of(grid_)),
        block_panels_(std::min(filters.panels().count(),
                               ceil_div(params.at("block_width"), filters.panels().width()))),
        sums_size_(round_up(kMaxStripRows * block_panels_ * filters.panels().width(), 16)),
        own_size_(sums_size_ + inputs_.windows().table_size(grid_.max_rows())) {}

  size_t scratch_bytes() const {
    return inputs_.scratch_bytes() + grid_.threads() * own_size_ * sizeof(float);
  }

  void operator()(const Buffers& buffers) const {
    const float* source = inputs_.stage(buffers, grid_.threads());
    auto* scratch = reinterpret_cast<float*>(buffers.scratch + inputs_.scratch_bytes());
    parallel_for(grid_.size(), grid_.threads(), [&](int64_t index, int thread) {
      run(buffers, source, grid_[index], scratch + thread * own_size_);
    });
  }

 private:
  void run(const Buffers& buffers, const float* source, const GemmGrid::Task& task,
           float* scratch) const {
    const Panels& panels = filters_.panels();
    GemmOperands windows;
    inputs_.windows().point(windows, source + task.batch * filters_.group_words(), task.rows,
                            scratch + sums_size_, levels_at(buffers, kInputScale).zero);
    std::array<const std::byte*, kMaxStripRows> starts;
    NarrowStrip strip = {.rows = starts.data(), .segments = inputs_.windows().segments()};
    // While all tiles pass over a block's weights, they fetch the next block's.
    const int64_t steps = filters_.conv().taps() * filters_.group_words() / filters_.tiles().step;
    const int64_t tiles = ceil_div(task.rows.size(), filters_.tiles().rows);
    strip.prefetch_step = std::min<int64_t>(
        64, ceil_div(panels.depth() * panels.width() * sizeof(float), steps * tiles));

    for (int64_t first = task.panels.begin; first < task.panels.end; first += block_panels_) {
      const Range block = {first, std::min(task.panels.end, first + block_panels_)};
      const int64_t next = block.end < panels.count() ? block.end : 0;
      strip.prefetch =
          reinterpret_cast<const char*>(filters_.packed(task.batch) + panels.offset(next, 0));
      for (int64_t row = 0; row < task.rows.size(); row += kMaxStripRows) {
        const int64_t count = std::min<int64_t>(task.rows.size() - row, kMaxStripRows);
        for (int64_t i = 0; i < kMaxStripRows; ++i) {
          const int64_t index = row + std::min(i, count - 1);
          starts[i] = reinterpret_cast<const std::byte*>(
              windows.a +
              (windows.row_offsets ? windows.row_offsets[index] : index * windows.a_stride));
        }
        multiply(strip, task.batch, count, block, scratch);
        const int64_t position = task.rows.begin + row;
        end(buffers, strip, task.batch, {position, position + count}, block, scratch);
      }
    }
  }

  void multiply(NarrowStrip& strip, int64_t group, int64_t rows, Range block, float* sums) const {
    const Panels& panels = filters_.panels();
    strip.sums_stride = block.size() * panels.width();
    for (int64_t panel = block.begin; panel < block.end; ++panel) {
      strip.b = filters_.packed(group) + panels.offset(panel, 0);
      strip.start = filters_.starts() + group * panels.columns() + panel * panels.width();
      strip.sums = sums + (panel - block.begin) * panels.width();
      filters_.tiles().strips[panels.vectors_of(panel)](strip, rows);
    }
  }

  void end(const Buffers& buffers, const NarrowStrip& strip, int64_t group, Range rows, Range block,
           float* sums) const {
    const Range columns = filters_.panels().columns_of(block);
    const int64_t channel = group * filters_.conv().group_out + columns.begin;
    Ending ending = output_.ending(buffers, rows, {channel, channel + columns.size()});
    ending.sums = sums;
    ending.sums_stride = strip.sums_stride;
    if (filters_.is_integer()) ending.scales = filters_.scales() + channel;
    if (!filters_.is_integer() || filters_.has_input_levels()) {
      return output_.functions().end(ending);
    }
    std::array<Levels, kMaxStripRows> levels;
    for (int64_t i = 0; i < rows.size(); ++i) levels[i] = inputs_.levels(buffers, strip.rows[i]);
    ending.row_levels = levels.data();
    ending.weight_sums = filters_.weight_sums() + channel;
    output_.functions().end(ending);
  }

  const NarrowFilters& filters_;
  const NarrowOutput& output_;
  GemmGrid grid_;
  NarrowWindows inputs_;
  int64_t block_panels_;
  // In floats: a block's sums, and those with the table of windows, which is one thread's scratch.
  int64_t sums_size_;
  int64_t own_size_;
};

class NarrowProduct : public Kernel {
 public:
  // Float weights come with float inputs, except in a depthwise convolution.
  static Fit fit(const Site& site) {
    if (site.node.op != "cpu.NarrowConv" && site.node.op != "cpu.NarrowDense") return Fit::kNo;
    const bool floats = site.input(1).dtype == DType::kFloat32;
    return !floats || site.input(0).dtype == DType::kFloat32 ? Fit::kGood : Fit::kNo;
  }

  static std::vector<Knob> packings(const Site& site) { return {NarrowFilters::knob(site)}; }

  NarrowProduct(const Site& site, const Params& packing)
      : filters_(site, packing.at("vectors")),
        output_(site, filters_.conv().out_channels()),
        is_dense_(site.node.op == "cpu.NarrowDense") {}

  std::vector<Knob> knobs(const Workload& workload) const override {
    const Panels& panels = filters_.panels();
    std::vector<Knob> knobs = GemmGrid::own_knobs(panels, positions(workload.outputs[0].shape));
    // A block's weights and the next one's share L2 with the input.
    const int64_t fitting = this_cpu().l2_bytes / 8 / (panels.depth() * sizeof(float));
    knobs.push_back({"block_width", {32, 64, 192}, fitting >= 192 ? 192 : fitting >= 64 ? 64 : 32});
    return knobs;
  }

  Step plan(const Workload& workload, const Params& params) const override {
    Operand input = workload.inputs[0];
    if (is_dense_) input.shape = {1, positions(input.shape), input.shape.back()};
    const NarrowStep step(filters_, output_, input, workload, params);
    return {step, step.scratch_bytes()};
  }

 private:
  NarrowFilters filters_;
  NarrowOutput output_;
  bool is_dense_;
};

}  // namespace

const Tactic kNarrowProduct = {.name = "narrow_product",
                               .fit = NarrowProduct::fit,
                               .packings = NarrowProduct::packings,
                               .prepare = make_kernel<NarrowProduct>};

}  // namespace burnish
