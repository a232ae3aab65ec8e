// The operators that move elements along regular strides. Each only says which views to copy.
#include <utility>
#include <vector>

#include "ir/elements.h"
#include "kernels/plain_kernel.h"
#include "kernels/strided_copy.h"
#include "kernels/tactics.h"
#include "ops/axes.h"

namespace burnish {
namespace {

// A box of elements that goes from one of the node's inputs to one of its outputs.
struct Move {
  Shape shape;
  View from;
  View to;
  size_t input = 0;
  size_t output = 0;
};

using Moves = std::vector<Move>;

View dense(const Shape& shape) { return {strides_of(shape)}; }

// The box of a dense tensor that starts at `position` along `axis`.
View shifted(View view, int axis, int64_t position) {
  view.start += position * view.strides[axis];
  return view;
}

int rank_of(const Operand& operand) { return static_cast<int>(operand.shape.size()); }

Moves fill_output_from(const KernelJob& job, View from) {
  return {{job.output().shape, std::move(from), dense(job.output().shape)}};
}

Moves transpose_moves(const KernelJob& job) {
  const Ints strides = strides_of(job.input(0).shape);
  View from;
  for (const int64_t axis : transpose_perm(job.attributes(), rank_of(job.input(0)))) {
    from.strides.push_back(strides[axis]);
  }
  return fill_output_from(job, from);
}

Moves slice_moves(const KernelJob& job) {
  std::vector<const Tensor*> inputs;
  for (size_t i = 0; i < job.workload.inputs.size(); ++i) inputs.push_back(job.known(i));
  const std::vector<SliceAxis> slices = slice_axes(job.input(0).shape, inputs);
  View from = dense(job.input(0).shape);
  for (size_t axis = 0; axis < slices.size(); ++axis) {
    from.start += slices[axis].start * from.strides[axis];
    from.strides[axis] *= slices[axis].step;
  }
  return fill_output_from(job, from);
}

Moves expand_moves(const KernelJob& job) {
  return fill_output_from(job, {broadcast_strides(job.input(0).shape, job.output().shape)});
}

Moves split_moves(const KernelJob& job) {
  const int axis = normalize_axis(job.attributes().get<int64_t>("axis", 0), rank_of(job.input(0)));
  Moves moves;
  View from = dense(job.input(0).shape);
  for (size_t i = 0; i < job.workload.outputs.size(); ++i) {
    const Shape& shape = job.output(i).shape;
    moves.push_back({shape, from, dense(shape), 0, i});
    from = shifted(from, axis, shape[axis]);
  }
  return moves;
}

Moves concat_moves(const KernelJob& job) {
  const int axis = normalize_axis(job.attributes().get<int64_t>("axis"), rank_of(job.output()));
  Moves moves;
  View to = dense(job.output().shape);
  for (size_t i = 0; i < job.workload.inputs.size(); ++i) {
    const Shape& shape = job.input(i).shape;
    moves.push_back({shape, dense(shape), to, i});
    to = shifted(to, axis, shape[axis]);
  }
  return moves;
}

// Peels the borders off the output axis by axis, and copies the input into what is left.
Moves pad_moves(const KernelJob& job) {
  constexpr size_t kValueInput = 2;
  const int rank = rank_of(job.input(0));
  const Ints pads = pad_amounts(*job.known(1), job.known(3), rank);
  Moves moves;
  Move rest = {job.output().shape, dense(job.input(0).shape), dense(job.output().shape)};
  const auto fill = [&](int axis, int64_t position, int64_t size) {
    if (size == 0) return;
    moves.push_back({rest.shape, {Ints(rank)}, shifted(rest.to, axis, position), kValueInput});
    moves.back().shape[axis] = size;
  };
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t size = rest.shape[axis];
    const int64_t before = std::clamp<int64_t>(pads[axis], 0, size);
    const int64_t after = std::clamp<int64_t>(pads[rank + axis], 0, size - before);
    fill(axis, 0, before);
    fill(axis, size - after, after);
    if (before + after == size) return moves;
    rest.shape[axis] = size - before - after;
    rest.from = shifted(rest.from, axis, before - pads[axis]);
    rest.to = shifted(rest.to, axis, before);
  }
  moves.push_back(rest);
  return moves;
}

using Mover = Moves (*)(const KernelJob&);

constexpr std::pair<std::string_view, Mover> kMovers[] = {
    {"Transpose", transpose_moves}, {"Slice", slice_moves},   {"Expand", expand_moves},
    {"Split", split_moves},         {"Concat", concat_moves}, {"Pad", pad_moves},
};

bool fits_copy(const Site& site) {
  if (site.node.op == "Pad") {
    return site.attributes().get<std::string>("mode", "constant") == "constant";
  }
  return look_up(kMovers, site.node.op) && std::ranges::count(site.node.outputs, kNoValue) == 0;
}

Step plan_copy(const KernelJob& job) {
  struct Copy {
    StridedCopy elements;
    size_t input;
    size_t output;
  };
  std::vector<Copy> copies;
  int64_t work = 0;
  for (const Move& move : (*look_up(kMovers, job.op()))(job)) {
    copies.push_back({{move.shape, move.from, move.to, job.input(0).dtype, job.site.isa},
                      move.input,
                      move.output});
    work += copies.back().elements.work();
  }

  // A task takes the same part of every copy, so that joined rows stay with one thread.
  return {[copies = std::move(copies), team = job.team(work)](const Buffers& buffers) {
    // What a Pad without a value reads.
    static constexpr std::byte kZero[sizeof(uint64_t)] = {};
    parallel_for(team.tasks, team.threads, [&](int64_t task, int) {
      for (const Copy& copy : copies) {
        const std::byte* from = buffers.input<std::byte>(copy.input);
        copy.elements.run(from ? from : kZero, buffers.output<std::byte>(copy.output), team.tasks,
                          task);
      }
    });
  }};
}

}  // namespace

const Tactic kCopy = plain_tactic<fits_copy, plan_copy>("copy");

}  // namespace burnish
