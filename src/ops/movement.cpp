// Operators that move or repeat elements in a regular pattern.
#include <algorithm>

#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

void infer_transpose(const Inference& in) {
  in.outputs[0] = {in[0].dtype};
  // The order tells the rank, on which the channels-last operators count.
  const size_t rank = in.attributes().get<Ints>("perm", {}).size();
  if (!in[0].shape && (rank == 0 || rank > kMaxRank)) return;
  const Dims x = in[0].shape ? *in[0].shape : unknown_dims(rank);
  Dims& shape = in.outputs[0].shape.emplace();
  for (const int64_t axis : transpose_perm(in.attributes(), static_cast<int>(x.size()))) {
    shape.push_back(x[axis]);
  }
}

void evaluate_transpose(const Evaluation& run) {
  const Ints dense = strides_of(run[0].shape());
  Ints strides = transpose_perm(run.attributes(), run[0].rank());
  for (int64_t& axis : strides) axis = dense[axis];
  copy_strided(run[0], 0, strides, run.outputs[0].shape(), run.outputs[0]);
}

std::optional<Dims> concat_contents(const Inference& in) {
  Dims contents;
  for (const Type* input : in.inputs) {
    if (!input->contents) return std::nullopt;
    contents.insert(contents.end(), input->contents->begin(), input->contents->end());
  }
  return contents;
}

void infer_concat(const Inference& in) {
  const int64_t given = in.attributes().get<int64_t>("axis");
  in.outputs[0] = {common_dtype(in, Accepts::kAny), std::nullopt, concat_contents(in)};
  const auto ranked =
      std::ranges::find_if(in.inputs, [](const Type* type) { return type->rank() >= 0; });
  if (ranked == in.inputs.end()) return;
  const int rank = (*ranked)->rank();
  const int axis = normalize_axis(given, rank);
  Dims shape = *(*ranked)->shape;
  shape[axis] = 0;
  for (size_t i = 0; i < in.inputs.size(); ++i) {
    expect_rank(in, i, rank);
    const Dims part = in[i].shape ? *in[i].shape : unknown_dims(rank);
    for (int k = 0; k < rank; ++k) {
      shape[k] = k == axis ? shape[k] + part[k] : unify(shape[k], part[k], "sizes off the axis");
    }
  }
  in.outputs[0].shape = std::move(shape);
}

void evaluate_concat(const Evaluation& run) {
  Tensor& output = run.outputs[0];
  const int axis = normalize_axis(run.attributes().get<int64_t>("axis"), output.rank());
  const int64_t outer = split_at(output.shape(), axis).outer;
  for (int64_t block = 0, written = 0; written < output.size(); ++block) {
    for (const Tensor* input : run.inputs) {
      const int64_t count = input->size() / outer;
      copy_elements(*input, block * count, output, written, count);
      written += count;
    }
  }
}

Dims split_sizes(const Inference& in, const Dim& total) {
  const int64_t parts = std::ssize(in.outputs);
  if (in.attributes().get<int64_t>("num_outputs", parts) != parts) {
    fail("num_outputs does not match the {} outputs", parts);
  }
  if (!in.has(1)) {
    Dims sizes(parts, floor_div(total + (parts - 1), parts));
    sizes.back() = total - sizes.back() * (parts - 1);
    return sizes;
  }
  expect_vector(in, 1, parts);
  Dims sizes = read_list(in, 1, parts).elements.value_or(unknown_dims(parts));
  Dim sum = 0;
  for (const Dim& size : sizes) sum = sum + size;
  const bool overflowed = !sum.is_constant() && to_constants(sizes);
  if (overflowed || differ(sum, total)) fail("the parts {} do not add up to {}", sizes, total);
  return sizes;
}

void infer_split(const Inference& in) {
  for (Type& output : in.outputs) output = {in[0].dtype, in[0].shape};
  if (!in[0].shape) return;
  const int axis = normalize_axis(in.attributes().get<int64_t>("axis", 0), in[0].rank());
  const Dims sizes = split_sizes(in, (*in[0].shape)[axis]);
  for (size_t i = 0; i < sizes.size(); ++i) (*in.outputs[i].shape)[axis] = sizes[i];
}

void evaluate_split(const Evaluation& run) {
  const int axis = normalize_axis(run.attributes().get<int64_t>("axis", 0), run[0].rank());
  const Ints strides = strides_of(run[0].shape());
  int64_t start = 0;
  for (Tensor& output : run.outputs) {
    copy_strided(run[0], start * strides[axis], strides, output.shape(), output);
    start += output.shape()[axis];
  }
}

// Where a forward slice's bound lies, before it is limited to the size. Nothing if its sign, and so
// its meaning, is open.
std::optional<Dim> slice_position(const Dim& bound, const Dim& size) {
  if (bound == size) return size;
  if (bound.is_constant() && bound.value() >= kBeyondAnySize) return size;
  if (bound.is_constant() && bound.value() <= -kBeyondAnySize) return 0;
  if (bound.is_nonnegative()) return bound;
  if ((-1 - bound).is_nonnegative()) return max(size + bound, 0);
  return std::nullopt;
}

Dim slice_length(const Dim& size, const Dim& start, const Dim& end, int64_t step) {
  if (size.is_constant() && start.is_constant() && end.is_constant()) {
    return slice_axis(size.value(), start.value(), end.value(), step).count;
  }
  if (step == 0) fail("a slice's step is zero");
  const bool reverses = start == -1 && end.is_constant() && end.value() <= -kBeyondAnySize;
  if (step == -1 && reverses) return size;
  const std::optional<Dim> first = slice_position(start, size);
  const std::optional<Dim> last = slice_position(end, size);
  if (step < 0 || !first || !last) return Dim::unknown();
  // The last few, as a minimum, which broadcasting can see through.
  if (step == 1 && start.is_constant() && start.value() < 0 && start.value() > -kBeyondAnySize &&
      *last == size) {
    return min(size, -start.value());
  }
  const Dim stop = min(*last, size);
  return floor_div((*first == 0 ? stop : max(stop - *first, 0)) + (step - 1), step);
}

std::optional<Dims> slice_contents(const Dims& all, const Dim& start, const Dim& end,
                                   int64_t step) {
  if (!start.is_constant() || !end.is_constant()) return std::nullopt;
  const SliceAxis slice = slice_axis(std::ssize(all), start.value(), end.value(), step);
  Dims contents(slice.count);
  for (int64_t i = 0; i < slice.count; ++i) contents[i] = all[slice.start + i * slice.step];
  return contents;
}

void infer_slice(const Inference& in) {
  const List starts = read_list(in, 1);
  const List ends = read_list(in, 2);
  std::optional<Ints> axes = read_list(in, 3).numbers();
  std::optional<Ints> steps = read_list(in, 4).numbers();
  Type& output = in.outputs[0];
  output = {in[0].dtype, in[0].shape};
  if (!output.shape) return;
  if (!axes || !starts.length) {
    output.shape = unknown_dims(output.rank());
    return;
  }
  const size_t count = *starts.length;
  if (!in.has(3)) axes = all_axes(static_cast<int>(count));
  if (!in.has(4)) steps = Ints(count, 1);
  if (axes->size() != count || ends.length.value_or(count) != count ||
      (steps && steps->size() != count)) {
    fail("starts, ends, axes and steps differ in length");
  }
  axes = normalize_axes(*axes, output.rank());
  for (size_t i = 0; i < count; ++i) {
    Dim& size = (*output.shape)[(*axes)[i]];
    if (!starts.elements || !ends.elements || !steps) {
      size = Dim::unknown();
      continue;
    }
    const Dim& start = (*starts.elements)[i];
    const Dim& end = (*ends.elements)[i];
    size = slice_length(size, start, end, (*steps)[i]);
    if (in[0].contents) output.contents = slice_contents(*in[0].contents, start, end, (*steps)[i]);
  }
}

void evaluate_slice(const Evaluation& run) {
  const std::vector<SliceAxis> slices = slice_axes(run[0].shape(), run.inputs);
  Ints strides = strides_of(run[0].shape());
  int64_t first = 0;
  for (size_t axis = 0; axis < slices.size(); ++axis) {
    first += slices[axis].start * strides[axis];
    strides[axis] *= slices[axis].step;
  }
  copy_strided(run[0], first, strides, run.outputs[0].shape(), run.outputs[0]);
}

void infer_expand(const Inference& in) {
  const std::optional<Dims> target = read_list(in, 1).sizes();
  Type& output = in.outputs[0];
  output = {in[0].dtype};
  if (!target || !in[0].shape) return;
  output.shape = broadcast_shapes(*in[0].shape, *target);
  const std::optional<Dims>& contents = in[0].contents;
  output.contents =
      contents && contents->size() == 1 ? repeated_contents(contents->front(), output) : contents;
}

void evaluate_expand(const Evaluation& run) {
  const Shape& shape = run.outputs[0].shape();
  copy_strided(run[0], 0, broadcast_strides(run[0].shape(), shape), shape, run.outputs[0]);
}

void infer_tile(const Inference& in) {
  const std::optional<Dims> given = read_list(in, 1).sizes();
  Type& output = in.outputs[0];
  output = {in[0].dtype, in[0].shape};
  if (!output.shape) return;
  expect_vector(in, 1, output.rank());
  const Dims repeats = given.value_or(unknown_dims(output.rank()));
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    if (repeats[axis].is_constant() && repeats[axis].value() < 0) {
      fail("the repeats {} must not be negative", repeats);
    }
    (*output.shape)[axis] = (*output.shape)[axis] * repeats[axis];
  }
}

// Each axis becomes two, of which the outer one does not move in the input.
void evaluate_tile(const Evaluation& run) {
  const Ints repeats = to_ints(run[1]);
  const Ints dense = strides_of(run[0].shape());
  Shape shape;
  Ints strides;
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    shape.insert(shape.end(), {repeats[axis], run[0].shape()[axis]});
    strides.insert(strides.end(), {0, dense[axis]});
  }
  copy_strided(run[0], 0, strides, shape, run.outputs[0]);
}

constexpr Op kMovementOps[] = {
    {"Transpose", {}, {}, OpKind::kMovement, 0, infer_transpose, evaluate_transpose, no_flops},
    {"Concat", {1, kVariadic}, {}, OpKind::kMovement, 0, infer_concat, evaluate_concat, no_flops},
    {"Split",
     {1, 2},
     {1, kVariadic},
     OpKind::kMovement,
     0b10,
     infer_split,
     evaluate_split,
     no_flops},
    {"Slice", {3, 5}, {}, OpKind::kMovement, 0b11110, infer_slice, evaluate_slice, no_flops},
    {"Expand", {2, 2}, {}, OpKind::kMovement, 0b10, infer_expand, evaluate_expand, no_flops},
    {"Tile", {2, 2}, {}, OpKind::kMovement, 0b10, infer_tile, evaluate_tile, no_flops},
};

}  // namespace

std::span<const Op> movement_ops() { return kMovementOps; }

}  // namespace burnish
