// Operators that select, place or rearrange elements.
#include <string>

#include "base/error.h"
#include "formats/expression.h"
#include "formats/onnx/families.h"
#include "formats/onnx/tensors.h"
#include "ops/axes.h"
#include "ops/permutation.h"

namespace burnish::onnx {
namespace {

void upgrade_top_k(PendingNode& node, Emitter& emit) {
  if (!node.attributes.has("k")) return;
  node.inputs = {emit.input(0), emit.ints("k", {node.attributes.get<int64_t>("k")})};
  node.attributes.erase("k");
}

void upgrade_scatter(PendingNode& node, Emitter& /*emit*/) { node.op = "ScatterElements"; }

void expand_compress(PendingNode& node, Emitter& emit) {
  const Expr x = node.attributes.has("axis") ? emit.input(0) : emit.input(0).reshape(Ints{-1});
  const Expr kept = emit.input(1)("NonZero").squeeze({0});
  node.results = {x.gather(kept, node.attributes.get<int64_t>("axis", 0))};
}

void expand_one_hot(PendingNode& node, Emitter& emit) {
  const Expr given = emit.input(0).cast(DType::kInt64);
  const Expr depth = emit.input(1).cast(DType::kInt64).reshape(Ints());
  const Expr values = emit.input(2);
  const int rank = given.rank() + 1;
  const int axis = normalize_axis(node.attributes.get<int64_t>("axis", -1), rank);
  const Expr indices = where(given("Less", {given.like(0)}), given + depth, given);
  const Expr hot = indices.unsqueeze({axis})("Equal", {depth.range().along(axis, rank)});
  node.results = {where(hot, values.at(1), values.at(0))};
}

void expand_eye_like(PendingNode& node, Emitter& emit) {
  const Expr x = emit.input(0);
  if (x.rank() != 2) fail("the input must be a matrix");
  const auto dtype = node.attributes.get<int64_t>("dtype", static_cast<int64_t>(x.dtype()));
  const Expr diagonal = x.ints({node.attributes.get<int64_t>("k", 0)});
  node.results = {(x.positions(1) - x.positions(0))("Equal", {diagonal}).cast(element_type(dtype))};
}

// A block of pixels on its way between the channels and the plane.
struct Blocks {
  Blocks(const PendingNode& node, const Expr& x)
      : side(x.ints({node.attributes.get<int64_t>("blocksize")})) {
    if (node.attributes.get<int64_t>("blocksize") < 1) fail("blocksize must be positive");
    if (x.rank() != 4) fail("the input must have 4 dimensions");
    const auto mode = node.attributes.get<std::string>("mode", "DCR");
    if (mode != "DCR" && mode != "CRD") fail("mode is '{}', expected DCR or CRD", mode);
    channels_first = mode == "CRD";
  }

  // To [batch, channel, y, row of the block, x, column of the block].
  Ints to_space() const { return channels_first ? Ints{0, 1, 4, 2, 5, 3} : Ints{0, 3, 4, 1, 5, 2}; }

  Expr side;
  bool channels_first = false;
};

void expand_depth_to_space(PendingNode& node, Emitter& emit) {
  const Expr x = emit.input(0);
  const Blocks blocks(node, x);
  const Expr& side = blocks.side;
  const Expr channels = x.size(1) / (side * side);
  const Expr depth =
      blocks.channels_first ? concat({channels, side, side}) : concat({side, side, channels});
  node.results = {x.reshape(concat({x.size(0), depth, x.shape(2, 4)}))
                      .transpose(blocks.to_space())
                      .reshape(concat({x.size(0), channels, x.shape(2, 4) * side}))};
}

void expand_space_to_depth(PendingNode& node, Emitter& emit) {
  const Expr x = emit.input(0);
  const Blocks blocks(node, x);
  const Expr& side = blocks.side;
  const Expr height = x.size(2) / side;
  const Expr width = x.size(3) / side;
  node.results = {x.reshape(concat({x.shape(0, 2), height, side, width, side}))
                      .transpose(inverse(blocks.to_space()))
                      .reshape(concat({x.size(0), x.size(1) * side * side, height, width}))};
}

// Negative pads cut. Either way, an odd amount takes one more at the end.
void expand_center_crop_pad(PendingNode& node, Emitter& emit) {
  const Expr x = emit.input(0);
  const Expr axes =
      x.ints(normalize_axes(node.attributes.get<Ints>("axes", all_axes(x.rank())), x.rank()));
  const Expr growth = emit.input(1).cast(DType::kInt64) - x.shape().gather(axes);
  const Expr before = growth / 2;
  node.results = {x("Pad", {concat({before, growth - before}), kNoValue, axes})};
}

void expand_tensor_scatter(PendingNode& node, Emitter& emit) {
  const Expr cache = emit.input(0);
  const Expr update = emit.input(1);
  const int64_t axis = normalize_axis(node.attributes.get<int64_t>("axis", -2), cache.rank());
  if (axis == 0) fail("the sequence cannot lie along the batch axis");
  const auto mode = node.attributes.get<std::string>("mode", "linear");
  if (mode != "linear" && mode != "circular")
    fail("mode is '{}', expected linear or circular", mode);

  // Whole rows are written at once, by their coordinates up to the sequence axis.
  const Expr leading = update.shape(0, axis + 1);
  const auto rank = static_cast<int>(axis + 1);
  std::vector<Expr> coordinates;
  for (int k = 0; k < rank; ++k) coordinates.push_back(update.size(k).range().along(k, rank));
  Expr& position = coordinates.back();
  if (node.has_input(2)) position = position + emit.input(2).along(0, rank);
  if (mode == "circular") position = position("Mod", {cache.size(axis)});
  for (Expr& coordinate : coordinates) coordinate = coordinate("Expand", {leading}).unsqueeze({-1});
  node.results = {cache("ScatterND", {concat(coordinates, -1), update})};
}

constexpr Operator kIndexingOperators[] = {
    {"CenterCropPad", "axes", expand_center_crop_pad},
    {"Compress", "axis", expand_compress},
    {"DepthToSpace", "blocksize mode", expand_depth_to_space},
    {"EyeLike", "dtype k", expand_eye_like},
    {"NonZero"},
    {"OneHot", "axis", expand_one_hot},
    {"ReverseSequence", "batch_axis time_axis"},
    {"Scatter", "axis", upgrade_scatter},
    {"ScatterElements", "axis reduction"},
    {"ScatterND", "reduction"},
    {"SpaceToDepth", "blocksize mode", expand_space_to_depth},
    {"TensorScatter", "axis mode", expand_tensor_scatter},
    {"TopK", "axis k largest sorted", upgrade_top_k},
    {"Unique", "axis sorted"},
};

}  // namespace

std::span<const Operator> indexing_operators() { return kIndexingOperators; }

}  // namespace burnish::onnx
