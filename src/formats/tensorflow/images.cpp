// Resizing, cropping and non-maximum suppression. Images have their channels last.
#include <cmath>

#include "formats/tensorflow/call.h"

namespace burnish::tensorflow {
namespace {

Expr as_float(const Expr& x) { return x.cast(DType::kFloat32); }

Expr clamp(const Expr& x, const Expr& last) { return x("Min", {last})("Max", {x.like(0)}); }

// One axis of a resize, with positions computed as TensorFlow does, to the last bit.
struct Stretch {
  Stretch(Call& call, int axis)
      : aligns(call.node.flag("align_corners")),
        centers(call.node.flag("half_pixel_centers")),
        input(with_rank(call[0], 4).size(axis)),
        output(call.indices(1).slice(0, axis - 1, axis)) {}

  Expr last() const { return as_float(input - 1); }
  Expr sources() const { return as_float(input.range()); }
  Expr targets() const { return as_float(output.range()); }

  Expr scale() const {
    const Expr plain = as_float(input) / as_float(output);
    if (!aligns) return plain;
    return where(output("Greater", {output.like(1)}), last() / as_float(output - 1), plain);
  }

  bool aligns;
  bool centers;
  Expr input;
  Expr output;
};

Expr resize(Call& call, const Expr& x, Attributes attributes) {
  attributes.set("axes", Ints{1, 2});
  return with_rank(x, 4)("Resize", {kNoValue, kNoValue, call.indices(1)}, std::move(attributes));
}

Expr resize_bilinear(Call& call) {
  const char* mapping = call.node.flag("align_corners")        ? "align_corners"
                        : call.node.flag("half_pixel_centers") ? "half_pixel"
                                                               : "asymmetric";
  return resize(call, as_float(call[0]),
                {{"mode", "linear"}, {"coordinate_transformation_mode", mapping}});
}

// Resize divides where TensorFlow multiplies. They surely pick the same pixels only where each is
// repeated a few times.
Expr resize_nearest(Call& call) {
  constexpr int64_t kMaxFactor = 32;
  const Stretch stretches[] = {{call, 1}, {call, 2}};
  bool repeats = !stretches[0].aligns;
  for (const Stretch& stretch : stretches) {
    const std::optional<Ints> factor = known_ints(stretch.output / stretch.input);
    repeats = repeats && factor && factor->size() == 1 && factor->front() <= kMaxFactor &&
              (stretch.input * factor->front()).type().contents == stretch.output.type().contents;
  }
  if (repeats) {
    return resize(call, call[0],
                  {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}});
  }
  Expr x = with_rank(call[0], 4);
  for (int axis = 1; const Stretch& stretch : stretches) {
    const Expr place = (stretch.targets() + (stretch.centers ? 0.5 : 0)) * stretch.scale();
    const Expr source = clamp((stretch.aligns ? place + 0.5 : place)("Floor"), stretch.last());
    x = x.gather(source.cast(DType::kInt64), axis++);
  }
  return x;
}

// `weights` gives a matrix with a row for each output position and a column for each input
// position.
Expr resize_by_matrices(Call& call, Expr (*weights)(const Stretch&)) {
  const Expr x = as_float(with_rank(call[0], 4));
  const Expr wide = weights({call, 2})("MatMul", {x});
  return weights({call, 1})("MatMul", {wide.transpose({0, 2, 1, 3})}).transpose({0, 2, 1, 3});
}

Expr area_weights(const Stretch& stretch) {
  const Expr scale = stretch.scale();
  const Expr targets = stretch.targets().unsqueeze({1});
  const Expr left = stretch.sources();
  // The last pixel stands for all beyond it.
  const Expr right = where(left("Less", {stretch.last()}), left + 1, left.like(INFINITY));
  const Expr overlap = right("Min", {(targets + 1) * scale}) - left("Max", {targets * scale});
  return overlap("Relu") / scale;
}

// TensorFlow reads the cubic from a table of 1,024 steps.
Expr cubic_weights(const Stretch& stretch) {
  constexpr double kTable = 1024;
  const double a = stretch.centers ? -0.5 : -0.75;
  const double half = stretch.centers ? 0.5 : 0;
  const Expr place = ((stretch.targets() + half) * stretch.scale() - half).unsqueeze({1});
  const Expr base = place("Floor");
  const Expr offset = ((place - base) * kTable)("Round") / kTable;
  Expr weights = place.like(0);
  for (int tap = -1; tap <= 2; ++tap) {
    const Expr d = (offset - tap)("Abs");
    const Expr weight = tap == 0 || tap == 1 ? ((a + 2) * d - (a + 3)) * d * d + 1
                                             : ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
    const Expr source = stretch.centers ? base + tap : clamp(base + tap, stretch.last());
    weights = weights + weight * as_float(source("Equal", {stretch.sources()}));
  }
  return stretch.centers ? weights / weights.reduce("ReduceSum", {1}) : weights;
}

Expr resize_area(Call& call) { return resize_by_matrices(call, area_weights); }
Expr resize_bicubic(Call& call) { return resize_by_matrices(call, cubic_weights); }

// Where the crops sample one axis, in pixels: [box, position]. The steps are TensorFlow's, as the
// last bit decides whether a box that ends at the image's edge reads beyond it.
Expr crop_positions(const Expr& boxes, int axis, const Expr& last, const Expr& count) {
  const Expr begin = boxes.slice(1, axis, axis + 1);
  const Expr end = boxes.slice(1, axis + 2, axis + 3);
  const Expr gaps = as_float(count - 1);
  const Expr step = (end - begin) * last / gaps("Max", {gaps.like(1)});
  const Expr first = where(gaps("Greater", {gaps.like(0)}), begin, (begin + end) * 0.5) * last;
  return first + as_float(count.range()) * step;
}

// One GridSample, over the images one below the other.
Expr crop_and_resize(Call& call) {
  const Expr images = as_float(with_rank(call[0], 4));
  const Expr boxes = with_rank(call[1], 2);
  const Expr crop = call.indices(3);
  const Expr plane = images.shape(1, 3);
  const Expr tall = concat({images.size(0) * images.size(1), images.size(2)});
  const bool is_nearest = call.node.text("method", "bilinear") == "nearest";
  const Expr shape = concat({boxes.size(0), crop});
  std::vector<Expr> grid;
  std::vector<Expr> insides;
  for (const int axis : {1, 0}) {
    const Expr last = as_float(plane.at(axis) - 1);
    Expr place = crop_positions(boxes, axis, last, crop.at(axis));
    const Expr inside =
        place("GreaterOrEqual", {last.like(0)})("And", {place("LessOrEqual", {last})});
    if (is_nearest) place = (place + 0.5)("Floor");
    if (axis == 0) place = place + (as_float(with_rank(call[2], 1)) * (last + 1)).unsqueeze({1});
    // Far outside, GridSample reads zeros.
    place = where(inside, (2 * place + 1) / as_float(tall.at(axis)) - 1, place.like(-4));
    grid.push_back(place.unsqueeze({2 - axis})("Expand", {shape}).unsqueeze({3}));
    insides.push_back(inside.unsqueeze({2 - axis, 3}));
  }
  const Expr one = call.vector({1});
  const Expr points = concat(grid, 3).reshape(
      concat({one, boxes.size(0) * crop.at(0), crop.slice(0, 1), call.vector({2})}));
  const Expr image =
      images.dim(0) == 1 ? images : images.reshape(concat({one, tall, images.size(3)}));
  const Expr crops = image
                         .transpose({0, 3, 1, 2})("GridSample", {points},
                                                  {{"mode", is_nearest ? "nearest" : "linear"}})
                         .transpose({0, 2, 3, 1})
                         .reshape(concat({shape, images.size(3)}));
  const float outside = call.node.real("extrapolation_value");
  return outside == 0 ? crops : where(insides[0]("And", {insides[1]}), crops, crops.like(outside));
}

Expr extract_patches(Call& call) {
  const Ints sizes = call.node.ints("ksizes");
  const Ints strides = call.node.ints("strides");
  const Ints rates = call.node.ints("rates");
  if (sizes.size() != 4 || strides.size() != 4 || rates.size() != 4) {
    fail("ksizes, strides and rates each need 4 numbers");
  }
  Expr x = with_rank(call[0], 4);
  // Each of the two axes becomes a position and a place in the patch.
  for (const int axis : {2, 1}) {
    const Expr taps = call.vector({sizes[axis]});
    const Expr extent = (taps - 1) * call.vector({rates[axis]}) + 1;
    const Expr stride = call.vector({strides[axis]});
    if (call.node.text("padding") == "SAME") {
      const Expr covered = (x.size(axis) - 1) / stride * stride + extent;
      const Expr total = (covered - x.size(axis))("Max", {extent.like(0)});
      x = x("Pad", {concat({total / 2, total - total / 2}), kNoValue, call.vector({axis})});
    }
    const Expr starts = ((x.size(axis) - extent) / stride + 1).range() * stride;
    x = x.gather(starts.unsqueeze({1}) + taps.range() * call.vector({rates[axis]}), axis);
  }
  const Expr patches = x.transpose({0, 1, 3, 2, 4, 5});
  return patches.reshape(concat({patches.shape(0, 3), x.size(2) * x.size(4) * x.size(5)}));
}

Items suppress(Call& call) {
  const size_t count = call.inputs.size();
  if (count > 5 && known_number(call[5]) != 0) unsupported("soft suppression");
  const Expr scores = with_rank(call[1], 1);
  const Expr limit = as_size(call[2]);
  const Expr overlap = count > 3 ? call[3] : scores.like(call.node.real("iou_threshold", 0.5F));
  const Expr least = count > 4 ? call[4] : scores.like(-INFINITY);
  const Expr kept =
      with_rank(call[0], 2)
          .unsqueeze({0})("NonMaxSuppression", {scores.unsqueeze({0, 1}), limit, overlap, least})
          .at(2, 1);
  const auto padded = [&](const Expr& x) {
    if (!call.node.flag("pad_to_max_output_size")) return x;
    return x("Pad", {concat({call.vector({0}), limit - kept.shape()})});
  };
  Items results = {padded(kept.cast(DType::kInt32))};
  if (count > 5) results.emplace_back(padded(scores.gather(kept)));
  results.emplace_back(kept("Size").cast(DType::kInt32));
  return results;
}

// Each class is suppressed alone, and the best of all that remain are kept. Boxes are
// [batch, box, 1 or classes, 4], and scores [batch, box, classes].
Items suppress_classes(Call& call) {
  const Expr scores = with_rank(call[1], 3).transpose({0, 2, 1});
  const Expr given = with_rank(call[0], 4).transpose({0, 2, 1, 3});
  const Expr count = scores.size(2);
  const Expr rows = scores.size(0) * scores.size(1);
  const Expr boxes = given("Expand", {concat({scores.shape(), call.vector({4})})});
  const Expr lists = scores.reshape(concat({rows, call.vector({1}), count}));
  const Expr kept = boxes.reshape(concat({rows, count, call.vector({4})}))(
      "NonMaxSuppression", {lists, as_size(call[2]), call[4], call[5]});
  const Expr none = scores.like(-INFINITY);
  const Expr flat = concat({scores.size(0), scores.size(1) * count});
  const Expr remaining =
      none("Expand", {lists.shape()})("ScatterND", {kept, lists("GatherND", {kept})}).reshape(flat);

  Expr total = as_size(call[3]);
  if (call.node.flag("pad_per_class")) total = total("Min", {as_size(call[2]) * scores.size(1)});
  // Spare places at the end stand in where there are too few boxes.
  const auto with_spares = [&](const Expr& x, const Expr& filler) {
    return x("Pad", {concat({call.vector({0}), total}), filler, call.vector({1})});
  };
  const std::vector<Expr> best = call.several("TopK", {with_spares(remaining, none), total}, 2);
  const Expr is_found = best[0]("Greater", {none});
  const Expr zero = scores.like(0);
  Expr found = with_spares(boxes.reshape(concat({flat, call.vector({4})})), zero)(
      "GatherND", {best[1].unsqueeze({2})}, {{"batch_dims", int64_t{1}}});
  if (call.node.flag("clip_boxes", true)) found = clamp(found, zero.like(1));
  const Expr classes = (best[1] / count("Max", {count.like(1)})).cast(scores.dtype());
  return {where(is_found.unsqueeze({2}), found, zero), where(is_found, best[0], zero),
          where(is_found, classes, zero),
          is_found.cast(DType::kInt32).reduce("ReduceSum", {1}, false)};
}

constexpr Operator kImageOperators[] = {
    {"CombinedNonMaxSuppression", suppress_classes},
    {"CropAndResize", crop_and_resize},
    {"ExtractImagePatches", extract_patches},
    {"NonMaxSuppression", suppress},
    {"NonMaxSuppressionV2", suppress},
    {"NonMaxSuppressionV3", suppress},
    {"NonMaxSuppressionV4", suppress},
    {"NonMaxSuppressionV5", suppress},
    {"ResizeArea", resize_area},
    {"ResizeBicubic", resize_bicubic},
    {"ResizeBilinear", resize_bilinear},
    {"ResizeNearestNeighbor", resize_nearest},
};

}  // namespace

std::span<const Operator> image_operators() { return kImageOperators; }

}  // namespace burnish::tensorflow
