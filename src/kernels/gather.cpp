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
  Indices(const void* data, DType dtype) : data_(data), dtype_(dtype) {}

  // Index `at`, as a position along an axis of `size`. Throws if there is none.
  int64_t position(int64_t at, int64_t size) const {
    const int64_t index = dtype_ == DType::kInt64 ? static_cast<const int64_t*>(data_)[at]
                                                  : static_cast<const int32_t*>(data_)[at];
    if (index < -size || index >= size) refuse(index, size);
    return index < 0 ? index + size : index;
  }

  // Sets each of a run of offsets to its position times `stride`, from a start that moves by
  // `step`.
  void locate(Range run, int64_t size, int64_t stride, int64_t start, int64_t step,
              int64_t* __restrict offsets) const {
    for (int64_t at = run.begin; at < run.end; ++at, start += step) {
      offsets[at] = start + position(at, size) * stride;
    }
  }

 private:
  [[noreturn, gnu::noinline]] static void refuse(int64_t index, int64_t size) {
    fail("index {} is out of range for size {}", index, size);
  }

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
            indices.locate({0, count}, data.size, data.inner, 0, 0, offsets);
          }};
}

Gathering gather_elements(const KernelJob& job) {
  const int axis = axis_of(job);
  const int64_t size = job.input(0).shape[axis];
  Ints strides = strides_of(job.input(0).shape);
  const int64_t stride = std::exchange(strides[axis], 0);
  const Nest nest(job.input(1).shape, {strides});
  return {.count = nest.size(), .find_offsets = [=](const Indices& indices, int64_t* offsets) {
            int64_t done = 0;
            nest.for_each_block(1, 0, [&](const Nest::Block& block) {
              for (int64_t row = 0; row < block.rows; ++row) {
                const int64_t start = block.start[0] + row * nest.rows().strides[0];
                indices.locate({done, done + block.columns}, size, stride, start,
                               nest.columns().strides[0], offsets);
                done += block.columns;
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
    std::memcpy(to, from, length * size);
    at += length;
    within = 0;
    if (++index == plan.count) {
      index = 0;
      base += plan.stride;
    }
  }
}

// The same for slices of one element of 32 bits, which are not worth a call.
void copy_words(const Gathering& plan, const int64_t* offsets, const Buffers& buffers,
                Range elements) {
  auto* to = buffers.output<uint32_t>();
  for (int64_t at = elements.begin; at < elements.end;) {
    const uint32_t* from = buffers.input<uint32_t>(0) + at / plan.count * plan.stride;
    const int64_t end = std::min(elements.end, round_up(at + 1, plan.count));
    for (const int64_t* offset = offsets + at % plan.count; at < end; ++at)
      to[at] = from[*offset++];
  }
}

// Gives the offsets in each run. Those of indices that are known already are found only once.
class Offsets {
 public:
  Offsets(const KernelJob& job, const Gathering& plan) : plan_(plan), dtype_(job.input(1).dtype) {
    // Each plan keeps its own.
    constexpr int64_t kMostKept = 1 << 15;
    if (!job.known(1) || plan.count > kMostKept) return;
    kept_.resize(plan.count);
    plan.find_offsets({job.known(1)->data(), dtype_}, kept_.data());
  }

  size_t scratch_bytes() const { return kept_.empty() ? plan_.count * sizeof(int64_t) : 0; }

  const int64_t* find(const Buffers& buffers) const {
    if (!kept_.empty()) return kept_.data();
    auto* offsets = reinterpret_cast<int64_t*>(buffers.scratch);
    plan_.find_offsets({buffers.inputs[1], dtype_}, offsets);
    return offsets;
  }

 private:
  Gathering plan_;
  DType dtype_;
  Ints kept_;
};

using Planning = Gathering (*)(const KernelJob&);

constexpr std::pair<std::string_view, Planning> kGatherers[] = {
    {"Gather", gather}, {"GatherElements", gather_elements}, {"GatherND", gather_nd}};

bool fits_gather(const Site& site) { return look_up(kGatherers, site.node.op).has_value(); }

Step plan_gather(const KernelJob& job) {
  constexpr int64_t kCostOfSlice = 4;
  const Gathering plan = (*look_up(kGatherers, job.op()))(job);
  const Offsets table(job, plan);
  const int64_t total = element_count(job.output().shape);
  const int64_t unit = cutting_unit(plan.slice);
  const auto size = static_cast<int64_t>(size_of(job.input(0).dtype));
  const Team team = job.team(total + plan.outer * plan.count * kCostOfSlice);
  const auto run = [=](const Buffers& buffers) {
    const int64_t* offsets = table.find(buffers);
    team.for_runs(ceil_div(total, unit), [&](Range units) {
      const Range elements = {units.begin * unit, std::min(units.end * unit, total)};
      if (plan.slice == 1 && size == sizeof(uint32_t))
        return copy_words(plan, offsets, buffers, elements);
      copy_slices(plan, offsets, buffers, size, elements);
    });
  };
  return {run, table.scratch_bytes()};
}

// The scatters write where the gathers read.
constexpr std::pair<std::string_view, Planning> kScatterers[] = {
    {"ScatterElements", gather_elements}, {"ScatterND", gather_nd}};

bool fits_scatter(const Site& site) {
  if (!look_up(kScatterers, site.node.op) || site.attributes().has("batch_dims")) return false;
  const auto reduction = site.attributes().get<std::string>("reduction", "none");
  return reduction == "none" || (reduction == "add" && site.input(0).dtype == DType::kFloat32);
}

// Indices may repeat, so the updates go in their order, on one thread.
void update(const Gathering& plan, const int64_t* offsets, const Buffers& buffers, int64_t size,
            bool adds) {
  const int64_t bytes = plan.slice * size;
  const auto* from = buffers.input<std::byte>(2);
  auto* to = buffers.output<std::byte>();
  const int64_t count = plan.count;
  if (adds) {
    const float* next = buffers.input(2);
    for (int64_t i = 0; i < count; ++i) {
      for (float& sum : std::span(buffers.output() + offsets[i], plan.slice)) sum += *next++;
    }
  } else if (bytes == sizeof(uint32_t)) {
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(to + offsets[i] * size, from + i * bytes, sizeof(uint32_t));
    }
  } else {
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(to + offsets[i] * size, from + i * bytes, bytes);
  }
}

Step plan_scatter(const KernelJob& job) {
  const Gathering plan = (*look_up(kScatterers, job.op()))(job);
  const Offsets table(job, plan);
  const int64_t total = element_count(job.output().shape);
  const auto size = static_cast<int64_t>(size_of(job.input(0).dtype));
  const bool adds = job.attributes().get<std::string>("reduction", "none") == "add";
  const auto run = [=, team = job.team(total / 4)](const Buffers& buffers) {
    const int64_t* offsets = table.find(buffers);
    team.for_runs(total * size, [&](Range bytes) {
      std::memcpy(buffers.output<std::byte>() + bytes.begin,
                  buffers.input<std::byte>(0) + bytes.begin, bytes.size());
    });
    update(plan, offsets, buffers, size, adds);
  };
  return {run, table.scratch_bytes()};
}

}  // namespace

const Tactic kGather = plain_tactic<fits_gather, plan_gather>("gather");
const Tactic kScatter = plain_tactic<fits_scatter, plan_scatter>("scatter");

}  // namespace burnish
