// Layers that make, copy or rearrange elements.
#include <algorithm>

#include "base/error.h"
#include "formats/caffe/layers.h"
#include "ops/axes.h"

namespace burnish::caffe {
namespace {

Tops concatenate(Call& call) {
  return {concat(call.bottoms(), call.axis("axis", call.integer("concat_dim", 1, 0)))};
}

Tops slice(Call& call) {
  const Expr x = call.bottom();
  const int axis = call.axis("axis", call.integer("slice_dim", 1, 0));
  const int64_t parts = std::ssize(call.layer.tops);
  Ints ends = call.integers("slice_point", 1);
  if (ends.empty()) {
    const int64_t size = x.fixed_size(axis);
    if (size % parts != 0) fail("a size of {} does not divide among {} tops", size, parts);
    for (int64_t part = 1; part < parts; ++part) ends.push_back(part * (size / parts));
  }
  if (std::ssize(ends) != parts - 1) {
    fail("there are {} slice_point for {} tops; give one fewer than the tops", ends.size(), parts);
  }
  ends.push_back(INT64_MAX);
  Tops tops;
  for (int64_t begin = 0; const int64_t end : ends) {
    tops.push_back(x.slice(axis, std::exchange(begin, end), end));
    if (tops.back().dim(axis) == 0)
      fail("the slice points must rise, and stay below {}", x.dim(axis));
  }
  return tops;
}

Tops flatten(Call& call) {
  const Expr x = call.bottom();
  const int begin = call.axis("axis", 1);
  const int end = call.axis("end_axis", -1) + 1;
  if (end <= begin) fail("end_axis comes before axis");
  return {begin == 1 && end == x.rank() ? x("Flatten") : reshape_axes(x, begin, end, {-1})};
}

Tops reshape(Call& call) {
  const Expr x = call.bottom();
  const int64_t axis = call.integer("axis", 0);
  const int64_t begin = axis < 0 ? axis + x.rank() + 1 : axis;
  const int64_t count = call.integer("num_axes", -1, -1);
  const int64_t end = count < 0 ? x.rank() : begin + count;
  if (begin < 0 || begin > end || end > x.rank())
    fail("axis and num_axes reach beyond {}", x.dims());
  const Expr y = reshape_axes(x, static_cast<int>(begin), static_cast<int>(end),
                              call.settings.message("shape").list<int64_t>("dim"));
  const bool takes_rest =
      std::ranges::count(call.settings.message("shape").list<int64_t>("dim"), -1) > 0;
  if (!takes_rest && product(y.dims()) != product(x.dims())) unsupported("an open size");
  return {y};
}

Tops tile(Call& call) {
  Ints repeats(call.bottom().rank(), 1);
  repeats[call.axis("axis", 1)] = call.count("tiles");
  return {call.bottom()("Tile", {call.bottom().ints(repeats)})};
}

Tops crop(Call& call) {
  const Expr x = call.bottom(0);
  const Expr like = call.bottom(1);
  if (like.rank() != x.rank()) fail("{} and {} must have as many axes", x.dims(), like.dims());
  const int first = call.axis("axis", 2);
  Ints axes = all_axes(x.rank());
  axes.erase(axes.begin(), axes.begin() + first);
  Ints offsets = call.integers("offset", 0);
  if (offsets.size() <= 1) offsets.resize(axes.size(), offsets.empty() ? 0 : +offsets[0]);
  if (offsets.size() != axes.size()) {
    fail("there are {} offsets for {} axes; give one, or one for each", offsets.size(),
         axes.size());
  }
  for (const int64_t axis : axes) {
    if (!(like.dim(axis) + offsets[axis - first] - x.dim(axis) - 1).is_nonnegative()) continue;
    fail("{} at the offsets {} does not fit in {}", like.dims(), offsets, x.dims());
  }
  const Expr begins = x.ints(offsets);
  return {x("Slice", {begins, begins + like.shape(first, x.rank()), x.ints(axes)})};
}

// The axes that are not named follow in their own order.
Tops permute(Call& call) {
  const int rank = call.bottom().rank();
  Ints order = normalize_axes(call.integers("order", 0), rank);
  for (const int64_t axis : all_axes(rank)) {
    if (std::ranges::count(order, axis) == 0) order.push_back(axis);
  }
  return {call.bottom().transpose(order)};
}

Tops shuffle_channel(Call& call) {
  const Expr x = call.bottom();
  const int64_t groups = call.integer("group", 1, 1);
  const int64_t channels = x.fixed_size(1);
  if (channels % groups != 0) fail("{} channels do not divide into {} groups", channels, groups);
  Ints order = all_axes(x.rank() + 1);
  std::swap(order[1], order[2]);
  const Expr grouped = reshape_axes(x, 1, 2, {groups, channels / groups});
  return {reshape_axes(grouped.transpose(order), 1, 3, {channels})};
}

// As the forks for YOLO define it. SegNet's has a second bottom.
Tops upsample(Call& call) {
  if (call.layer.bottoms.size() > 1) unsupported("a mask");
  const auto scale = static_cast<float>(call.count("scale"));
  const Expr scales = call.constant("scales", Tensor::of<float>({4}, {1, 1, scale, scale}));
  return {
      call.bottom()("Resize", {kNoValue, scales},
                    {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}})};
}

// DeepLab's and PSPNet's bilinear resize, which keeps the corners in place.
Tops interpolate(Call& call) {
  if (call.integer("pad_beg", 0) != 0 || call.integer("pad_end", 0) != 0) unsupported("cropping");
  const Expr x = call.bottom();
  const auto sizes = [&] {
    if (call.layer.bottoms.size() > 1) return call.bottom(1).shape(2, 4);
    if (!call.settings.has("zoom_factor") && !call.settings.has("shrink_factor")) {
      return x.ints({call.count("height"), call.count("width")});
    }
    const Expr gaps = (x.shape(2, 4) - 1) / call.integer("shrink_factor", 1, 1);
    return gaps * call.integer("zoom_factor", 1, 1) + 1;
  };
  return {x("Resize", {kNoValue, kNoValue, sizes()},
            {{"axes", Ints{2, 3}},
             {"mode", "linear"},
             {"coordinate_transformation_mode", "align_corners"}})};
}

Tops batch_reindex(Call& call) {
  return {call.bottom(0).gather(call.bottom(1).cast(DType::kInt64))};
}

Tops parameter(Call& call) {
  return {call.learned("value", call.settings.message("shape").list<int64_t>("dim"))};
}

Tops dummy_data(Call& call) {
  const TextField zeros;
  const auto fillers = call.settings.all("data_filler");
  Tops tops;
  for (size_t i = 0; i < call.layer.tops.size(); ++i) {
    const std::optional<Shape>& shape = call.top(i).declared;
    if (!shape) fail("'shape' is missing; give it");
    const std::optional<Tensor> value =
        fill(fillers.empty() ? zeros : *fillers[std::min(i, fillers.size() - 1)], *shape);
    if (!value) unsupported("a random filler");
    tops.push_back(call.constant("value", *value));
  }
  return tops;
}

constexpr LayerKind kMovementLayers[] = {
    {"BatchReindex", batch_reindex, "", "", {2, 2}},
    {"Concat", concatenate, "concat_param", "axis concat_dim", {1, LayerKind::kMany}},
    {"Crop", crop, "crop_param", "axis offset", {2, 2}},
    {"DummyData", dummy_data, "dummy_data_param", "shape num channels height width", {0, 0}},
    {"Flatten", flatten, "flatten_param", "axis end_axis"},
    {"Interp",
     interpolate,
     "interp_param",
     "height width zoom_factor shrink_factor pad_beg pad_end",
     {1, 2}},
    {"Parameter", parameter, "parameter_param", "shape", {0, 0}},
    {"Permute", permute, "permute_param", "order"},
    {"Reshape", reshape, "reshape_param", "shape axis num_axes"},
    {"ShuffleChannel", shuffle_channel, "shuffle_channel_param", "group"},
    {"Slice", slice, "slice_param", "axis slice_dim slice_point"},
    {"Split", [](Call& call) { return Tops(call.layer.tops.size(), call.bottom()); }},
    {"Tile", tile, "tile_param", "axis tiles"},
    {"Upsample", upsample, "upsample_param", "scale", {1, 2}},
};

}  // namespace

std::span<const LayerKind> movement_layers() { return kMovementLayers; }

}  // namespace burnish::caffe
