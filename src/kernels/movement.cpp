// The operators that move elements along regular strides. Each only says which views to copy.
#include <array>
#include <cstring>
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

// Each axis becomes two: the repeats, and what they repeat.
Moves tile_moves(const KernelJob& job) {
  const Shape& shape = job.input(0).shape;
  const Ints strides = strides_of(shape);
  Move move;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    move.shape.insert(move.shape.end(), {job.output().shape[axis] / shape[axis], shape[axis]});
    move.from.strides.insert(move.from.strides.end(), {0, strides[axis]});
  }
  move.to = dense(move.shape);
  return {move};
}

// Borders made of the input's own elements. Along each axis, a box is one of three runs of them.
// Nothing if the pads cut, or go round more than once.
Moves border_moves(const KernelJob& job, const Ints& pads, std::string_view mode) {
  constexpr size_t kMostMoves = 243;
  const Shape& shape = job.input(0).shape;
  const int rank = rank_of(job.input(0));
  Moves moves = {{shape, dense(shape), dense(job.output().shape)}};
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t size = shape[axis];
    const int64_t before = pads[axis];
    const int64_t after = pads[rank + axis];
    if (std::min(before, after) < 0 || (mode != "edge" && std::max(before, after) >= size))
      return {};
    std::array<SliceAxis, 3> runs = {{{0, 0, before}, {0, 1, size}, {size - 1, 0, after}}};
    if (mode == "reflect") runs = {{{before, -1, before}, runs[1], {size - 2, -1, after}}};
    if (mode == "wrap") runs = {{{size - before, 1, before}, runs[1], {0, 1, after}}};
    for (const Move& box : std::exchange(moves, {})) {
      int64_t position = 0;
      for (const SliceAxis& run : runs) {
        if (run.count == 0) continue;
        Move& move = moves.emplace_back(
            Move{box.shape, shifted(box.from, axis, run.start), shifted(box.to, axis, position)});
        move.shape[axis] = run.count;
        move.from.strides[axis] *= run.step;
        position += run.count;
      }
    }
    if (moves.size() > kMostMoves) return {};
  }
  return moves;
}

// Peels the borders off the output axis by axis, and copies the input into what is left.
Moves pad_moves(const KernelJob& job) {
  constexpr size_t kValueInput = 2;
  const int rank = rank_of(job.input(0));
  const Ints pads = pad_amounts(*job.known(1), job.known(3), rank);
  const auto mode = job.attributes().get<std::string>("mode", "constant");
  if (mode != "constant") return border_moves(job, pads, mode);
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
    {"Tile", tile_moves},
};

bool fits_copy(const Site& site) {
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
  if (copies.empty()) return {};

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

bool fits_triangle(const Site& site) { return site.node.op == "Trilu"; }

Step plan_triangle(const KernelJob& job) {
  const Shape& shape = job.output().shape;
  const int64_t rows = shape[shape.size() - 2];
  const int64_t columns = shape.back();
  const int64_t lines = element_count(shape) / columns;
  const auto size = static_cast<int64_t>(size_of(job.output().dtype));
  const bool upper = job.attributes().get<int64_t>("upper", 1) != 0;
  return {[=, team = job.team(lines * columns)](const Buffers& buffers) {
    const auto* given = buffers.input<int64_t>(1);
    const int64_t diagonal = std::clamp<int64_t>(given ? *given : 0, -rows, columns) + !upper;
    team.for_runs(lines, [&](Range run) {
      for (int64_t line = run.begin; line < run.end; ++line) {
        const int64_t cut = std::clamp<int64_t>(line % rows + diagonal, 0, columns);
        const Range kept = upper ? Range{cut, columns} : Range{0, cut};
        const auto at = [&](int64_t column) { return (line * columns + column) * size; };
        std::memset(buffers.output<std::byte>() + at(upper ? 0 : cut), 0,
                    (columns - kept.size()) * size);
        std::memcpy(buffers.output<std::byte>() + at(kept.begin),
                    buffers.input<std::byte>(0) + at(kept.begin), kept.size() * size);
      }
    });
  }};
}

}  // namespace

const Tactic kTriangle = plain_tactic<fits_triangle, plan_triangle>("triangle");
const Tactic kCopy = plain_tactic<fits_copy, plan_copy>("copy");

}  // namespace burnish
