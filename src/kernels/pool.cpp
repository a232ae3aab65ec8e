// Max and average pooling of channels-last tensors. Padding is settled while planning, as a table
// of taps for each axis, so the inner loops have no borders to mind.
#include "kernels/simd/pool.h"

#include <array>
#include <vector>

#include "kernels/plain_kernel.h"
#include "kernels/tactics.h"
#include "ops/window.h"

namespace burnish {
namespace {

// Depth, height and width. A window with fewer axes gets leading ones of size one.
constexpr size_t kAxes = 3;

// `stride` is the input's along this axis.
std::vector<Taps> tabulate(const WindowAxis& axis, int64_t stride, bool count_padding) {
  std::vector<Taps> table;
  for (int64_t position = 0; position < axis.output; ++position) {
    const int64_t origin = position * axis.stride - axis.pad_begin;
    const Range inside = taps_within(axis, origin, {0, axis.input});
    const Range padded = taps_within(axis, origin, {-axis.pad_begin, axis.input + axis.pad_end});
    table.push_back({.start = (origin + inside.begin * axis.dilation) * stride,
                     .count = inside.size(),
                     .divisor = static_cast<float>((count_padding ? padded : inside).size())});
  }
  return table;
}

struct Pooling {
  PoolFn pool;
  int64_t channels;
  int64_t image_size;
  std::array<std::vector<Taps>, kAxes> taps;
  std::array<int64_t, kAxes> steps;

  void run(const Buffers& buffers, Range pixels) const {
    const int64_t depth = std::ssize(taps[0]);
    const int64_t height = std::ssize(taps[1]);
    const int64_t width = std::ssize(taps[2]);
    for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
      const int64_t row = pixel / width;
      const int64_t count = std::min((row + 1) * width, pixels.end) - pixel;
      pool({.image = buffers.input(0) + row / (depth * height) * image_size,
            .to = buffers.output() + pixel * channels,
            .channels = channels,
            .depth = taps[0][row / height % depth],
            .height = taps[1][row % height],
            .widths = &taps[2][pixel % width],
            .pixels = count,
            .depth_step = steps[0],
            .height_step = steps[1],
            .width_step = steps[2]});
      pixel += count;
    }
  }
};

bool fits_pool(const Site& site) {
  return is_float_op(site, {"cpu.MaxPool", "cpu.AveragePool"}) ||
         (site.node.op == "cpu.MaxPool" && site.input(0).dtype == DType::kUint8);
}

Step plan_pool(const KernelJob& job) {
  const Shape& shape = job.input(0).shape;
  Window window = resolve_window(job.attributes(), {shape.begin() + 1, shape.end() - 1},
                                 job.attributes().get<Ints>("kernel_shape"));
  if (window.size() > kAxes) return {};
  window.insert(window.begin(), kAxes - window.size(), WindowAxis());

  const bool count_padding = job.attributes().get<int64_t>("count_include_pad", 0) != 0;
  const Reduction reduction = job.op() == "cpu.MaxPool" ? Reduction::kMax : Reduction::kSum;
  Pooling pooling = {.pool = pool_fn(job.site.isa, reduction), .channels = shape.back()};
  const int64_t pixels = element_count(job.output().shape) / pooling.channels;
  if (job.input(0).dtype == DType::kUint8) {
    if (pooling.channels % sizeof(float) != 0) return {};
    pooling = {.pool = byte_pool_fn(job.site.isa), .channels = pooling.channels / 4};
  }
  int64_t stride = pooling.channels;
  int64_t work = pixels * pooling.channels;
  for (size_t axis = kAxes; axis-- > 0;) {
    pooling.taps[axis] = tabulate(window[axis], stride, count_padding);
    // A window of nothing but padding.
    if (std::ranges::count(pooling.taps[axis], 0, &Taps::count) > 0) return {};
    pooling.steps[axis] = std::min(window[axis].dilation, window[axis].input) * stride;
    stride *= window[axis].input;
    work *= std::min(window[axis].kernel, window[axis].input);
  }
  pooling.image_size = stride;

  return {[pooling = std::move(pooling), pixels, team = job.team(work)](const Buffers& buffers) {
    team.for_runs(pixels, [&](Range run) { pooling.run(buffers, run); });
  }};
}

}  // namespace

const Tactic kPool = plain_tactic<fits_pool, plan_pool>("pool");

}  // namespace burnish
