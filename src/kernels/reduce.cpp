// Sums, means and extremes, with a pass for each run of adjacent axes.
#include <cmath>
#include <utility>

#include "kernels/plain_kernel.h"
#include "kernels/simd/reduce.h"
#include "kernels/tactics.h"
#include "ops/axes.h"

namespace burnish {
namespace {

// Takes the first run of adjacent `axes` out of `shape`. Axes of size one belong to any run.
AxisSplit take_run(Shape& shape, const Ints& axes) {
  AxisSplit split;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (split.inner == 1 && std::ranges::binary_search(axes, static_cast<int64_t>(axis))) {
      split.size *= std::exchange(shape[axis], 1);
    } else {
      (split.size == 1 ? split.outer : split.inner) *= shape[axis];
    }
  }
  return split;
}

// Reduces each chunk of rows of [outer, size, inner], which gives [outer, chunks, inner].
class ColumnPass {
 public:
  ColumnPass(const KernelJob& job, ReduceFn reduce, AxisSplit split, int64_t chunks, float divisor)
      : reduce_(reduce),
        split_(split),
        chunks_(chunks),
        divisor_(divisor),
        team_(job.team(split.outer * split.size * split.inner)) {}

  void run(const float* from, float* to) const {
    const int64_t strips = ceil_div(split_.inner, kStrip);
    team_.for_runs(split_.outer * chunks_ * strips, [&](Range units) {
      for (int64_t unit = units.begin; unit < units.end; ++unit) {
        const int64_t chunk = unit / strips;
        const int64_t column = unit % strips * kStrip;
        const Range rows = share(split_.size, chunks_, chunk % chunks_);
        reduce_(
            {.from = from + (chunk / chunks_ * split_.size + rows.begin) * split_.inner + column,
             .to = to + chunk * split_.inner + column,
             .rows = rows.size(),
             .columns = std::min(kStrip, split_.inner - column),
             .stride = split_.inner,
             .divisor = divisor_});
      }
    });
  }

 private:
  static constexpr int64_t kStrip = 64;

  ReduceFn reduce_;
  AxisSplit split_;
  int64_t chunks_;
  float divisor_;
  Team team_;
};

// Many rows are reduced in two passes. That lets each thread read the rows that it has just
// written, and keeps sums accurate. The chunks follow from the shape alone, so the result does too.
Step plan_columns(const KernelJob& job, ReduceFn reduce, AxisSplit split, float divisor) {
  constexpr int64_t kLeastChunk = 32;
  if (split.size < 2 * kLeastChunk) {
    return {[pass = ColumnPass(job, reduce, split, 1, divisor)](const Buffers& buffers) {
      pass.run(buffers.input(0), buffers.output());
    }};
  }
  const auto root = static_cast<int64_t>(std::sqrt(static_cast<double>(split.size)));
  const int64_t chunks = split.size / std::max(kLeastChunk, root / 2);
  const ColumnPass first(job, reduce, split, chunks, 1);
  const ColumnPass second(job, reduce, {split.outer, chunks, split.inner}, 1, divisor);
  const auto run = [first, second](const Buffers& buffers) {
    auto* partial = reinterpret_cast<float*>(buffers.scratch);
    first.run(buffers.input(0), partial);
    second.run(partial, buffers.output());
  };
  return {run, split.outer * chunks * split.inner * sizeof(float)};
}

Step plan_rows(const KernelJob& job, ReduceFn reduce, AxisSplit split, float divisor) {
  return {[=, team = job.team(split.outer * split.size)](const Buffers& buffers) {
    team.for_runs(split.outer, [&](Range rows) {
      reduce({.from = buffers.input(0) + rows.begin * split.size,
              .to = buffers.output() + rows.begin,
              .rows = rows.size(),
              .columns = split.size,
              .stride = split.size,
              .divisor = divisor});
    });
  }};
}

// `second` reads the `floats` that `first` writes.
Step in_turn(Step first, int64_t floats, Step second) {
  const size_t between = round_up(floats, 16) * sizeof(float);
  const size_t scratch_bytes = between + std::max(first.scratch_bytes, second.scratch_bytes);
  const auto run = [between, first = std::move(first.run),
                    second = std::move(second.run)](const Buffers& buffers) {
    void* const written[] = {buffers.scratch};
    const void* const read[] = {buffers.scratch};
    first({buffers.inputs, written, buffers.scratch + between});
    second({read, buffers.outputs, buffers.scratch + between});
  };
  return {run, scratch_bytes};
}

constexpr std::pair<std::string_view, Reduction> kReductions[] = {{"ReduceMean", Reduction::kSum},
                                                                  {"ReduceSum", Reduction::kSum},
                                                                  {"ReduceMax", Reduction::kMax},
                                                                  {"ReduceMin", Reduction::kMin}};

bool fits_reduce(const Site& site) {
  return look_up(kReductions, site.node.op) && site.input(0).dtype == DType::kFloat32;
}

// `shape` is what earlier passes have left of the input's.
Step plan_runs(const KernelJob& job, Shape shape, const Ints& axes) {
  const AxisSplit split = take_run(shape, axes);
  const int64_t left = split.outer * split.inner;
  const bool is_last = left == element_count(job.output().shape);
  const int64_t count = element_count(job.input(0).shape) / left;
  const float divisor = is_last && job.op() == "ReduceMean" ? static_cast<float>(count) : 1;
  const Reduction reduction = *look_up(kReductions, job.op());
  Step step = split.inner == 1
                  ? plan_rows(job, reduce_rows_fn(job.site.isa, reduction), split, divisor)
                  : plan_columns(job, reduce_columns_fn(job.site.isa, reduction), split, divisor);
  if (is_last) return step;
  return in_turn(std::move(step), left, plan_runs(job, std::move(shape), axes));
}

Step plan_reduce(const KernelJob& job) {
  const Shape& shape = job.input(0).shape;
  return plan_runs(job, shape,
                   reduce_axes(job.attributes(), job.known(1), static_cast<int>(shape.size())));
}

}  // namespace

const Tactic kReduce = plain_tactic<fits_reduce, plan_reduce>("reduce");

}  // namespace burnish
