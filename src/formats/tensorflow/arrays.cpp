// Shapes, fills, and operators that move elements in a regular pattern.
#include <algorithm>

#include "formats/raw_tensor.h"
#include "formats/tensorflow/call.h"
#include "formats/tensorflow/rewrites.h"
#include "ops/axes.h"
#include "ops/permutation.h"

namespace burnish::tensorflow {
namespace {

Items items_of(const std::vector<Expr>& tensors) { return {tensors.begin(), tensors.end()}; }

std::vector<Expr> inputs_of(Call& call, size_t begin, size_t end) {
  std::vector<Expr> tensors = {call[begin]};
  while (begin + tensors.size() < end) tensors.push_back(call[begin + tensors.size()]);
  return tensors;
}

Expr as_out_type(const Call& call, const Expr& sizes) {
  return sizes.cast(call.node.dtype("out_type", DType::kInt32));
}

Expr shape(Call& call) { return as_out_type(call, call[0].shape()); }
Expr size(Call& call) { return as_out_type(call, call[0]("Size")); }
Expr rank(Call& call) { return call[0].shape()("Size").cast(DType::kInt32); }
Expr reshape(Call& call) { return call[0].reshape(call.indices(1).reshape(Ints{-1})); }
Expr expand_dims(Call& call) { return call[0].unsqueeze({call.integer(1)}); }
Expr broadcast_to(Call& call) { return call[0]("Expand", {call.indices(1)}); }
Expr fill(Call& call) { return call[1]("Expand", {call.indices(0).reshape(Ints{-1})}); }
Expr zeros_like(Call& call) { return call[0].like(0)("Expand", {call[0].shape()}); }
Expr ones_like(Call& call) { return call[0].like(1)("Expand", {call[0].shape()}); }
Expr tile(Call& call) { return call[0]("Tile", {call.indices(1)}); }
Expr reverse(Call& call) { return reversed(call[0], call.ints(1)); }

// The first version has a flag for each axis.
Expr reverse_flagged(Call& call) {
  const Ints flags = call.ints(1);
  Ints axes = all_axes(static_cast<int>(flags.size()));
  std::erase_if(axes, [&](int64_t axis) { return flags[axis] == 0; });
  return reversed(call[0], axes);
}

Items shapes(Call& call) {
  Items results;
  for (const Expr& x : inputs_of(call, 0, call.inputs.size())) {
    results.emplace_back(as_out_type(call, x.shape()));
  }
  return results;
}

Expr broadcast_shapes(Call& call) {
  const int64_t length = std::max(call[0].fixed_size(0), call[1].fixed_size(0));
  check_rank(length);
  const auto aligned = [&](const Expr& sizes) {
    return concat({call.vector(Ints(length - sizes.fixed_size(0), 1)).cast(sizes.dtype()), sizes});
  };
  const Expr a = aligned(call[0]);
  return where(a("Equal", {a.like(1)}), aligned(call[1]), a);
}

Expr squeeze(Call& call) {
  const Ints axes = call.node.ints("squeeze_dims");
  if (!axes.empty()) return call[0].squeeze(axes);
  // TensorFlow's own record tells which of the open sizes it took not to be 1.
  const std::vector<PartialShape> recorded = call.node.shapes("_output_shapes");
  const Dims dims = call[0].type().shape.value_or(Dims());
  Ints ones = all_axes(static_cast<int>(dims.size()));
  std::erase_if(ones, [&](int64_t axis) { return dims[axis] != 1; });
  const bool fits = !recorded.empty() && recorded[0] && !dims.empty() &&
                    recorded[0]->size() + ones.size() == dims.size();
  return fits ? call[0].squeeze(ones) : call[0]("Squeeze");
}

Expr transpose(Call& call) {
  const Ints order = call.ints(1);
  const Expr x = with_rank(call[0], static_cast<int>(order.size()));
  return x.transpose(normalize_axes(order, x.rank()));
}

Expr invert_permutation(Call& call) {
  const Expr places = call[0].shape().range().cast(call[0].dtype());
  return places("ScatterElements", {call[0], places});
}

Expr concat_axis_first(Call& call) {
  return concat(inputs_of(call, 1, call.inputs.size()), call.integer(0));
}

Expr concat_axis_last(Call& call) {
  const size_t last = call.inputs.size() - 1;
  const int64_t axis = call.integer(last);
  return concat(inputs_of(call, 0, last), axis);
}

Expr pack(Call& call) {
  const int64_t axis = call.node.integer("axis");
  std::vector<Expr> parts = inputs_of(call, 0, call.inputs.size());
  for (Expr& part : parts) part = part.unsqueeze({axis});
  return parts.size() == 1 ? parts[0] : concat(parts, axis);
}

Items unpack(Call& call) {
  Items parts;
  for (int i = 0, count = call.node.output_count(); i < count; ++i) {
    parts.emplace_back(call[0].at(i, call.node.integer("axis")));
  }
  return parts;
}

// Unlike the graph's Split, Slices keep track of the sizes that a shape holds.
Items split_into(Call& call, const Expr& x, int64_t axis, const std::optional<Expr>& sizes) {
  const int count = call.node.output_count();
  if (count == 1) return {x};
  const std::optional<Ints> known = sizes ? known_ints(*sizes) : std::nullopt;
  if (const std::optional<Dims> contents = x.type().contents; contents && (known || !sizes)) {
    Items parts;
    int64_t start = 0;
    for (const int64_t length : known.value_or(Ints(count, std::ssize(*contents) / count))) {
      if (length < 0 || length > std::ssize(*contents)) {
        fail("{} elements have no part of {}", contents->size(), length);
      }
      parts.emplace_back(x.slice(0, start, start + length));
      start += length;
    }
    if (start == std::ssize(*contents)) return parts;
  }
  std::vector<ValueId> operands = {x};
  if (sizes) operands.push_back(*sizes);
  return items_of(call.several("Split", operands, count, {{"axis", axis}}));
}

Items split(Call& call) { return split_into(call, call[1], call.integer(0), std::nullopt); }

// A size of -1 takes the rest.
Items split_by_sizes(Call& call) {
  const int64_t axis = call.integer(2);
  Expr sizes = call.indices(1);
  if (std::ranges::count(known_ints(sizes).value_or(Ints{-1}), -1) > 0) {
    Expr rest = call[0].shape().gather(call.vector({axis})) - 1;
    for (int i = 0, count = call.node.output_count(); i < count; ++i) rest = rest - sizes.at(i);
    sizes = where(sizes("Equal", {sizes.like(-1)}), rest, sizes);
  }
  return split_into(call, call[0], axis, sizes);
}

Expr slice(Call& call) {
  const Expr begin = call.indices(1);
  const Expr sizes = call.indices(2);
  const Expr end = where(sizes("Less", {sizes.like(0)}), call[0].shape(), begin + sizes);
  return call[0]("Slice", {begin, end});
}

// NumPy's indexing. Axes after an ellipsis are counted from the end, so the rank may be unknown.
Expr strided_slice(Call& call) {
  const Ints strides = call.ints(3);
  const int count = static_cast<int>(strides.size());
  const auto has = [&](std::string_view mask, int k) { return call.node.integer(mask) >> k & 1; };
  int ellipsis = 0;
  while (ellipsis < count && !has("ellipsis_mask", ellipsis)) ++ellipsis;
  const auto adds = [&](int k) { return has("new_axis_mask", k) != 0; };
  const auto drops = [&](int k) { return has("shrink_axis_mask", k) && !adds(k); };
  // The axis of index `k` in a tensor that lacks those of some indices.
  const auto axis_of = [&](int k, const auto& lacks) {
    int64_t axis = 0;
    for (int j = 0; j < k && k < ellipsis; ++j) axis += lacks(j) ? 0 : 1;
    for (int j = k; j < count && k > ellipsis; ++j) axis -= lacks(j) ? 0 : 1;
    return axis;
  };
  const Expr begin = call.indices(1);
  const Expr end = call.indices(2);
  std::vector<Expr> starts;
  std::vector<Expr> stops;
  Ints axes;
  Ints steps;
  Ints added;
  std::vector<int> dropped;
  for (int k = 0; k < count; ++k) {
    if (k == ellipsis) continue;
    if (adds(k)) {
      added.push_back(axis_of(k, drops));
    } else if (drops(k)) {
      // From the inside out, so that the others keep their numbers.
      dropped.insert(k < ellipsis ? dropped.begin() : dropped.end(), k);
    } else if (!has("begin_mask", k) || !has("end_mask", k) || strides[k] != 1) {
      const bool forward = strides[k] > 0;
      starts.push_back(has("begin_mask", k) ? call.vector({forward ? 0 : -1})
                                            : begin.slice(0, k, k + 1));
      stops.push_back(has("end_mask", k) ? call.vector({forward ? INT64_MAX : INT64_MIN})
                                         : end.slice(0, k, k + 1));
      axes.push_back(axis_of(k, adds));
      steps.push_back(strides[k]);
    }
  }
  Expr x = call[0];
  if (!axes.empty()) {
    const Expr part =
        x("Slice", {concat(starts), concat(stops), call.vector(axes), call.vector(steps)});
    // Taking all of a matrix of pads must not hide how it was packed: see column().
    const std::optional<Shape> whole = x.type().static_shape();
    if (!whole || part.type().static_shape() != whole || steps != Ints(steps.size(), 1)) x = part;
  }
  for (const int k : dropped) x = x.gather(begin.at(k), axis_of(k, adds));
  return x.unsqueeze(added);
}

// Column `side` of a matrix of pads. If that was packed from sizes, they stay known.
Expr column(Call& call, const Expr& matrix, int side, int depth = 0) {
  // Parts may be shared, so that following all would take exponential time.
  constexpr int kMaxDepth = 3;
  const Node* stack = call.producer(matrix, "Concat");
  if (stack && (depth == kMaxDepth || stack->inputs.size() > kMaxRank)) stack = nullptr;
  if (!stack) stack = call.producer(matrix, "Unsqueeze");
  if (!stack || stack->attributes.get<int64_t>("axis", 0) != 0) {
    const std::optional<Ints> known = known_ints(matrix);
    if (!known || matrix.rank() != 2) return matrix.at(side, 1).cast(DType::kInt64);
    Ints amounts;
    for (size_t i = side; i < known->size(); i += 2) amounts.push_back((*known)[i]);
    return call.vector(amounts);
  }
  const std::vector<ValueId> parts = stack->inputs;
  if (stack->op == "Unsqueeze") {
    if (matrix.dim(0) != 1) return matrix.at(side, 1).cast(DType::kInt64);
    return call.value(parts[0]).slice(0, side, side + 1).cast(DType::kInt64);
  }
  std::vector<Expr> amounts;
  amounts.reserve(parts.size());
  for (const ValueId part : parts) {
    amounts.push_back(column(call, call.value(part), side, depth + 1));
  }
  return concat(amounts);
}

Expr pads_of(Call& call, size_t index) {
  const Expr matrix = call[index];
  if (matrix.type().rank() > 0 && matrix.dim(0).is_constant()) check_rank(matrix.fixed_size(0));
  return concat({column(call, matrix, 0), column(call, matrix, 1)});
}

Expr pad(Call& call) {
  return call[0]("Pad", {pads_of(call, 1), call.inputs.size() > 2 ? call[2] : kNoValue});
}

Expr mirror_pad(Call& call) {
  const Expr pads = pads_of(call, 1);
  if (call.node.text("mode") == "REFLECT") return call[0]("Pad", {pads}, {{"mode", "reflect"}});
  Expr x = call[0];
  const int rank = static_cast<int>(pads.fixed_size(0) / 2);
  for (int axis = 0; axis < rank; ++axis) {
    const Expr before = pads.slice(0, axis, axis + 1);
    const Expr after = pads.slice(0, rank + axis, rank + axis + 1);
    if (known_ints(concat({before, after})) == Ints{0, 0}) continue;
    const Expr size = x.shape(axis, axis + 1);
    x = concat({reversed(x.slice(axis, x.ints({0}), before), {axis}), x,
                reversed(x.slice(axis, size - after, size), {axis})},
               axis);
  }
  return x;
}

// Pads the axes from `first` on.
Expr pad_spatial(const Expr& x, const Expr& pads, int64_t first = 1) {
  Ints axes = all_axes(static_cast<int>(pads.fixed_size(0) / 2));
  if (known_ints(pads) == Ints(2 * axes.size(), 0)) return x;
  for (int64_t& axis : axes) axis += first;
  return x("Pad", {pads, kNoValue, x.ints(axes)});
}

Expr net_pad(Call& call) {
  return pad_spatial(call[0], pads_of(call, 1) - pads_of(call, 2), call.node.op == kNetPad ? 1 : 2);
}

// Blocks of pixels on their way between the plane and the batch or the channels.
struct Blocks {
  Blocks(const Expr& x, Ints sides) : sides(std::move(sides)), count(std::ssize(this->sides)) {
    if (count >= x.rank()) fail("a block of {} does not fit rank {}", this->sides, x.rank());
    if (std::ranges::any_of(this->sides, [](int64_t side) { return side < 1; })) {
      fail("the block's sizes {} must be positive", this->sides);
    }
    area = element_count(this->sides);
  }

  // From [batch, y, x, ...] to [batch, y / side, side, x / side, side, ...].
  Expr split(const Expr& x) const {
    std::vector<Expr> sizes = {x.size(0)};
    for (int64_t i = 0; i < count; ++i) {
      sizes.insert(sizes.end(), {x.size(i + 1) / sides[i], x.ints({sides[i]})});
    }
    sizes.push_back(x.shape(count + 1, x.rank()));
    return x.reshape(concat(sizes));
  }

  // The order that takes those axes to [side, side, batch, y / side, x / side, ...].
  Ints to_batch(int rank) const {
    Ints order;
    for (int64_t i = 0; i < count; ++i) order.push_back(2 * i + 2);
    order.push_back(0);
    for (int64_t i = 0; i < count; ++i) order.push_back(2 * i + 1);
    while (std::ssize(order) < rank + count) order.push_back(std::ssize(order));
    return order;
  }

  Expr plane(const Expr& x) const { return x.shape(1, count + 1); }
  Expr rest(const Expr& x) const { return x.shape(count + 1, x.rank()); }

  Ints sides;
  int64_t count;
  int64_t area = 1;
};

Ints square_block(const Call& call) { return Ints(2, call.node.integer("block_size")); }
Ints batch_block(Call& call) { return call.inputs.size() > 2 ? call.ints(1) : square_block(call); }

Expr space_to_batch(Call& call) {
  const Expr x = pad_spatial(call[0], pads_of(call, call.inputs.size() - 1));
  const Blocks blocks(x, batch_block(call));
  return blocks.split(x)
      .transpose(blocks.to_batch(x.rank()))
      .reshape(concat(
          {x.size(0) * blocks.area, blocks.plane(x) / x.ints(blocks.sides), blocks.rest(x)}));
}

Expr batch_to_space(Call& call) {
  const Expr x = call[0];
  const Blocks blocks(x, batch_block(call));
  const Expr sides = x.ints(blocks.sides);
  const Expr batch = x.size(0) / blocks.area;
  const Expr whole = x.reshape(concat({sides, batch, x.shape(1, x.rank())}))
                         .transpose(inverse(blocks.to_batch(x.rank())))
                         .reshape(concat({batch, blocks.plane(x) * sides, blocks.rest(x)}));
  return pad_spatial(whole, 0 - pads_of(call, call.inputs.size() - 1));
}

Expr space_to_depth(Call& call) {
  const Expr x = from_data_format(call, with_rank(call[0], 4));
  const Blocks blocks(x, square_block(call));
  const Expr sizes =
      concat({x.size(0), blocks.plane(x) / x.ints(blocks.sides), x.size(3) * blocks.area});
  return to_data_format(call, blocks.split(x).transpose({0, 1, 3, 2, 4, 5}).reshape(sizes));
}

Expr depth_to_space(Call& call) {
  const Expr x = from_data_format(call, with_rank(call[0], 4));
  const Blocks blocks(x, square_block(call));
  const Expr sides = x.ints(blocks.sides);
  const Expr depth = x.size(3) / blocks.area;
  return to_data_format(call, x.reshape(concat({x.shape(0, 3), sides, depth}))
                                  .transpose({0, 1, 3, 2, 4, 5})
                                  .reshape(concat({x.size(0), blocks.plane(x) * sides, depth})));
}

Expr lin_space(Call& call) {
  const Expr last = (call.indices(2) - 1).cast(call[0].dtype());
  const Expr step = (call[1] - call[0]) / last("Max", {last.like(1)});
  return call[0] + call.indices(2).range().cast(call[0].dtype()) * step;
}

Expr roll(Call& call) {
  Expr x = call[0];
  const Expr shifts = call.indices(1).reshape(Ints{-1});
  for (int64_t i = 0; const int64_t axis : call.ints(2)) {
    const Expr size = x.size(axis);
    x = x.gather(floor_mod(size.range() - shifts.at(i++), size), axis);
  }
  return x;
}

constexpr Operator kArrayOperators[] = {
    {"BatchToSpace", batch_to_space},
    {"BatchToSpaceND", batch_to_space},
    {"BroadcastArgs", broadcast_shapes},
    {"BroadcastTo", broadcast_to},
    {"Concat", concat_axis_first},
    {"ConcatV2", concat_axis_last},
    {"DepthToSpace", depth_to_space},
    {"ExpandDims", expand_dims},
    {"Fill", fill},
    {"InvertPermutation", invert_permutation},
    {"LinSpace", lin_space},
    {"MirrorPad", mirror_pad},
    {"OnesLike", ones_like},
    {"Pack", pack},
    {"Pad", pad},
    {"PadV2", pad},
    {"Range"},
    {"Rank", rank},
    {"Reshape", reshape},
    {"Reverse", reverse_flagged},
    {"ReverseV2", reverse},
    {"Roll", roll},
    {"Shape", shape},
    {"ShapeN", shapes},
    {"Size", size},
    {"Slice", slice},
    {"SpaceToBatch", space_to_batch},
    {"SpaceToBatchND", space_to_batch},
    {"SpaceToDepth", space_to_depth},
    {"Split", split},
    {"SplitV", split_by_sizes},
    {"Squeeze", squeeze},
    {"StridedSlice", strided_slice},
    {"Tile", tile},
    {"Transpose", transpose},
    {"Unpack", unpack},
    {"VariableShape", shape},
    {"ZerosLike", zeros_like},
    {kNetPad, net_pad},
    {kNetPadOfRow, net_pad},
};

}  // namespace

std::span<const Operator> array_operators() { return kArrayOperators; }

}  // namespace burnish::tensorflow
