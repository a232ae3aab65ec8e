// The operators that move elements by index. Each first checks its indices and turns them into
// offsets, on the calling thread; then the threads copy the slices that start there.
#include <cstring>
#include <functional>
#include <utility>

#include "base/error.h"
#include "ir/elements.h"
#include "kernels/nest.h"
#include "kernels/plain_kernel.h"
#include "kernels/tactics.h"
#include "ops/axes.h"

namespace burnish {
namespace {

class Indices {
 public:
  Indices(const Buffers& buffers, DType dtype) : data_(buffers.inputs[1]), dtype_(dtype) {}

  // Index `at`, as a position along an axis of `size`. Throws if there is none.
  int64_t position(int64_t at, int64_t size) const {
    const int64_t index = dtype_ == DType::kInt64 ? static_cast<const int64_t*>(data_)[at]
                                                  : static_cast<const int32_t*>(data_)[at];
    if (index < -size || index >= size) fail("index {} is out of range for size {}", index, size);
    return index < 0 ? index + size : index;
  }

 private:
  const void* data_;
  DType dtype_;
};

// The output is [outer, count, slice], and its slice (o, i) starts at o * stride + offsets[i].
struct Gathering {
  int64_t outer = 1;
  int64_t stride = 0;
  int64_t count = 0;
  int64_t slice = 1;
  std::function<void(const Indices&, int64_t* offsets)> find_offsets;
};

int axis_of(const KernelJob& job) {
  return normalize_axis(job.attributes().get<int64_t>("axis", 0),
                        static_cast<int>(job.input(0).shape.size()));
}

Gathering gather(const KernelJob& job) {
  const AxisSplit data = split_at(job.input(0).shape, axis_of(job));
  const int64_t count = element_count(job.input(1).shape);
  return {data.outer, data.size * data.inner, count, data.inner,
          [=](const Indices& indices, int64_t* offsets) {
            for (int64_t i = 0; i < count; ++i) {
              offsets[i] = indices.position(i, data.size) * data.inner;
            }
          }};
}

Gathering gather_elements(const KernelJob& job) {
  const int axis = axis_of(job);
  const int64_t size = job.input(0).shape[axis];
  Ints strides = strides_of(job.input(0).shape);
  const int64_t stride = std::exchange(strides[axis], 0);
  const Nest nest(job.input(1).shape, {strides});
  return {.count = nest.size(), .find_offsets = [=](const Indices& indices, int64_t* offsets) {
            int64_t at = 0;
            nest.for_each_block(1, 0, [&](const Nest::Block& block) {
              for (int64_t row = 0; row < block.rows; ++row) {
                const int64_t start = block.start[0] + row * nest.rows().strides[0];
                for (int64_t column = 0; column < block.columns; ++column, ++at) {
                  offsets[at] = start + column * nest.columns().strides[0] +
                                indices.position(at, size) * stride;
                }
              }
            });
          }};
}

Gathering gather_nd(const KernelJob& job) {
  const Shape& shape = job.input(0).shape;
  const int first = static_cast<int>(job.attributes().get<int64_t>("batch_dims", 0));
  const int depth = static_cast<int>(job.input(1).shape.back());
  const AxisSplit data = split_at(shape, first, first + depth);
  const int64_t count = element_count(job.input(1).shape) / depth;
  const int64_t per_batch = count / data.outer;
  return {.count = count,
          .slice = data.inner,
          .find_offsets = [=](const Indices& indices, int64_t* offsets) {
            for (int64_t i = 0; i < count; ++i) {
              int64_t slice = i / per_batch;
              for (int k = 0; k < depth; ++k) {
                slice =
                    slice * shape[first + k] + indices.position(i * depth + k, shape[first + k]);
              }
              offsets[i] = slice * data.inner;
            }
          }};
}

// Fills a range of the output's elements, which are `size` bytes each.
void copy_slices(const Gathering& plan, const int64_t* offsets, const Buffers& buffers,
                 int64_t size, Range elements) {
  int64_t within = elements.begin % plan.slice;
  int64_t index = elements.begin / plan.slice % plan.count;
  int64_t base = elements.begin / plan.slice / plan.count * plan.stride;
  for (int64_t at = elements.begin; at < elements.end;) {
    const int64_t length = std::min(plan.slice - within, elements.end - at);
    const std::byte* from = buffers.input<std::byte>(0) + (base + offsets[index] + within) * size;
    std::byte* to = buffers.output<std::byte>() + at * size;
    // A single float is common, and not worth a call.
    if (length * size == sizeof(float)) {
      std::memcpy(to, from, sizeof(float));
    } else {
      std::memcpy(to, from, length * size);
    }
    at += length;
    within = 0;
    if (++index == plan.count) {
      index = 0;
      base += plan.stride;
    }
  }
}

constexpr std::pair<std::string_view, Gathering (*)(const KernelJob&)> kGatherers[] = {
    {"Gather", gather}, {"GatherElements", gather_elements}, {"GatherND", gather_nd}};

bool fits_gather(const Site& site) { return look_up(kGatherers, site.node.op).has_value(); }

Step plan_gather(const KernelJob& job) {
  constexpr int64_t kCostOfSlice = 16;
  const Gathering plan = (*look_up(kGatherers, job.op()))(job);
  const int64_t total = element_count(job.output().shape);
  const int64_t unit = cutting_unit(plan.slice);
  const auto size = static_cast<int64_t>(size_of(job.input(0).dtype));
  const DType index_type = job.input(1).dtype;
  const Team team = job.team(total + plan.outer * plan.count * kCostOfSlice);
  const auto run = [=](const Buffers& buffers) {
    auto* offsets = reinterpret_cast<int64_t*>(buffers.scratch);
    plan.find_offsets({buffers, index_type}, offsets);
    team.for_runs(ceil_div(total, unit), [&](Range units) {
      copy_slices(plan, offsets, buffers, size,
                  {units.begin * unit, std::min(units.end * unit, total)});
    });
  };
  return {run, plan.count * sizeof(int64_t)};
}

}  // namespace

const Tactic kGather = plain_tactic<fits_gather, plan_gather>("gather");

}  // namespace burnish
