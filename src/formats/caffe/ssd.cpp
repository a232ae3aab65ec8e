// The two ends of an SSD detector's head. Boxes are (left, top, right, bottom), as fractions of the
// image.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "formats/caffe/layers.h"
#include "ir/elements.h"

namespace burnish::caffe {
namespace {

constexpr double kLowest = -std::numeric_limits<double>::infinity();

Expr floats(const Call& call, std::string_view role, Shape shape,
            const std::vector<double>& values) {
  return call.constant(role, converted(Tensor::of(std::move(shape), values), DType::kFloat32));
}

// Besides the square.
std::vector<double> aspect_ratios(const Call& call) {
  std::vector<double> ratios;
  for (const double ratio : call.settings.list<double>("aspect_ratio")) {
    if (!(ratio > 0)) fail("an aspect_ratio is {}, but must be positive", ratio);
    const auto is_same = [&](double other) { return std::abs(ratio - other) < 1e-6; };
    if (is_same(1) || std::ranges::any_of(ratios, is_same)) continue;
    ratios.push_back(ratio);
    if (call.flag("flip", true)) ratios.push_back(1 / ratio);
  }
  return ratios;
}

// The boxes of one cell, in pixels from its center.
Expr cell_boxes(const Call& call) {
  const auto smallest = call.settings.list<double>("min_size");
  const auto largest = call.settings.list<double>("max_size");
  if (smallest.empty()) fail("'min_size' is missing; give it");
  if (!largest.empty() && largest.size() != smallest.size()) {
    fail("there are {} max_size for {} min_size; give none, or as many", largest.size(),
         smallest.size());
  }
  std::vector<double> corners;
  const auto add = [&](double side, double ratio) {
    const double x = side * std::sqrt(ratio) / 2;
    const double y = side / std::sqrt(ratio) / 2;
    corners.insert(corners.end(), {-x, -y, x, y});
  };
  for (size_t i = 0; i < smallest.size(); ++i) {
    // SSD drops the fractions of sizes, so that is what its models were trained with.
    const double side = std::trunc(smallest[i]);
    add(side, 1);
    if (!largest.empty()) add(std::sqrt(side * std::trunc(largest[i])), 1);
    for (const double ratio : aspect_ratios(call)) add(side, ratio);
  }
  return floats(call, "boxes", {std::ssize(corners) / 4, 4}, corners);
}

// A pair of settings as (x, y, x, y), unless they are absent or zero.
std::optional<Expr> stated_pair(const Call& call, std::string_view both, const std::string& stem) {
  const double x = call.real(stem + "_w", call.real(both, 0));
  const double y = call.real(stem + "_h", call.real(both, 0));
  if (x == 0 || y == 0) return std::nullopt;
  return floats(call, stem, {4}, {x, y, x, y});
}

Expr extent_of(const Expr& image) {
  return image.shape().gather(image.ints({3, 2, 3, 2})).cast(DType::kFloat32);
}

// Gives [1, 2, 4 * boxes]: the boxes, and then their variances.
Tops prior_box(Call& call) {
  const Expr map = call.bottom(0);
  const std::optional<Expr> stated_image = stated_pair(call, "img_size", "img");
  const Expr image = stated_image ? *stated_image : extent_of(call.bottom(1));
  const std::optional<Expr> stated_step = stated_pair(call, "step", "step");
  const Expr step = stated_step ? *stated_step : image / extent_of(map);

  const auto centers = [&](int axis, const std::vector<double>& mask) {
    const Expr cells = map.size(axis).range().cast(DType::kFloat32) + call.real("offset", 0.5);
    return cells.along(axis - 2, 4) * (step * floats(call, "mask", {4}, mask));
  };
  Expr boxes = (centers(3, {1, 0, 1, 0}) + centers(2, {0, 1, 0, 1}) + cell_boxes(call)) / image;
  if (call.flag("clip", false)) boxes = boxes("Clip", {boxes.like(0), boxes.like(1)});

  std::vector<double> variances = call.settings.list<double>("variance");
  if (variances.size() <= 1) variances = std::vector(4, variances.empty() ? 0.1 : variances[0]);
  if (variances.size() != 4) fail("there are {} variances; give one or four", variances.size());
  const Expr spread = floats(call, "variances", {4}, variances)("Expand", {boxes.shape()});
  return {concat({boxes.reshape({1, 1, -1}), spread.reshape({1, 1, -1})}, 1)};
}

// Gives [image, set, prior, 4]. There is a set of boxes for each class, or one for all. The work is
// done with the priors along the last axis, so that it fills whole vectors.
Expr decode_boxes(const Call& call, int64_t sets) {
  constexpr std::string_view kCodes[] = {"", "CORNER", "CENTER_SIZE", "CORNER_SIZE"};
  const std::string_view code = call.choice("code_type", kCodes, "CORNER");
  const Expr table = call.bottom(2).slice(0, 0, 1).reshape({2, -1, 4}).transpose({0, 2, 1});
  const Expr priors = table.at(0);
  const Expr low = priors.slice(0, 0, 2);
  const Expr high = priors.slice(0, 2, 4);
  const Expr size = high - low;

  Expr shifts = call.bottom(0).reshape({0, -1, sets, 4}).transpose({0, 2, 3, 1});
  if (differ(shifts.dim(3), priors.dim(1))) {
    fail("there are locations for {} priors, but {} priors", shifts.dim(3), priors.dim(1));
  }
  if (!call.flag("variance_encoded_in_target", false)) shifts = shifts * table.at(1);
  if (code != "CENTER_SIZE") {
    const Expr moves = code == "CORNER" ? shifts : shifts * concat({size, size});
    return (priors + moves).transpose({0, 1, 3, 2});
  }
  const Expr center = shifts.slice(2, 0, 2) * size + (low + high) * 0.5;
  const Expr reach = shifts.slice(2, 2, 4)("Exp") * (size * 0.5);
  return concat({center - reach, center + reach}, 2).transpose({0, 1, 3, 2});
}

// The greatest along the last axis and their places, best first. A negative `limit` takes all.
std::array<Expr, 2> best_of(const Call& call, const Expr& scores, int64_t limit) {
  const Expr count = limit < 0 ? scores.size(-1) : scores.size(-1)("Min", {scores.ints({limit})});
  const std::vector<ValueId> found = call.emit.several("TopK", {scores, count}, 2);
  return {Expr(call.emit, found[0]), Expr(call.emit, found[1])};
}

Expr filled_like(const Expr& x, double value) { return x.like(value)("Expand", {x.shape()}); }

// What competes in NMS: the best of each class but the background, as [image, class, rank].
struct Candidates {
  Expr labels;  // One for each class.
  Expr scores;
  Expr boxes;
};

Candidates find_candidates(const Call& call) {
  constexpr int64_t kMaxClasses = 1 << 20;
  const int64_t classes = call.count("num_classes");
  if (classes > kMaxClasses) fail("num_classes is {}; the limit is {}", classes, kMaxClasses);
  const bool is_shared = call.flag("share_location", true);
  Ints kept;
  for (int64_t label = 0; label < classes; ++label) kept.push_back(label);
  std::erase(kept, call.integer("background_label_id", 0));
  if (kept.empty()) fail("the only class is the background; check num_classes");

  const Expr boxes = decode_boxes(call, is_shared ? 1 : classes);
  const Expr labels = boxes.ints(kept);
  const Expr all = call.bottom(1).reshape({0, -1, classes}).transpose({0, 2, 1}).gather(labels, 1);
  if (differ(all.dim(2), boxes.dim(2))) {
    fail("there are scores for {} priors, but {} priors; check num_classes", all.dim(2),
         boxes.dim(2));
  }
  const auto [scores, priors] =
      best_of(call, all, call.settings.message("nms_param").get<int64_t>("top_k", -1));
  const Expr images = scores.positions(0);
  const Expr sets = is_shared ? images : images * classes + labels.along(1, 3);
  return {labels, scores, boxes.reshape({-1, 4}).gather(sets * boxes.size(2) + priors)};
}

// The scores of the candidates that survive, and minus infinity for the others, as [image, rest].
Expr suppress(const Call& call, const Candidates& candidates) {
  const TextField& nms = call.settings.message("nms_param");
  if (nms.get<double>("eta", 1) != 1) unsupported("adaptive NMS (eta)");
  const Expr& scores = candidates.scores;
  const Expr count = scores.size(2);
  Expr boxes =
      candidates.boxes.reshape(concat({scores.size(0) * scores.size(1), count, count.ints({4})}));
  // A box that is inside out overlaps nothing in SSD, whereas NonMaxSuppression would turn it over.
  const Expr low = boxes.slice(2, 0, 2);
  boxes = concat({low, low("Max", {boxes.slice(2, 2, 4)})}, 2);
  const Expr flat = scores.reshape(Ints{-1});
  const Expr lowest = filled_like(flat, kLowest);
  const Expr chosen =
      boxes("NonMaxSuppression", {scores.reshape(concat({boxes.size(0), count.ints({1}), count})),
                                  count, scores.like(nms.get<double>("nms_threshold", 0.3)),
                                  scores.like(call.real("confidence_threshold", kLowest))});
  const Expr places = chosen.at(0, 1) * count + chosen.at(2, 1);
  return lowest("ScatterElements", {places, flat.gather(places)})
      .reshape(concat({scores.size(0), scores.size(1) * count}));
}

// Gives [1, 1, detections, 7], each (image, label, score, box), in order of image, label and
// falling score. If there are none at all, each image gets a row of -1.
Tops detection_output(Call& call) {
  if (call.layer.bottoms.size() > 4) unsupported("RefineDet's further bottoms");
  const Candidates candidates = find_candidates(call);
  const Expr& scores = candidates.scores;
  const Expr images = scores.positions(0).cast(DType::kFloat32);
  const auto column = [&](const Expr& x) { return x("Expand", {scores.shape()}).unsqueeze({3}); };
  const Expr found =
      concat({column(images), column(candidates.labels.cast(DType::kFloat32).along(1, 3)),
              scores.unsqueeze({3}), candidates.boxes},
             3);
  const Expr blanks = images.reshape({-1, 1})("Pad", {scores.ints({0, 0, 0, 6}), scores.like(-1)});
  const Expr rows = concat({found.reshape({-1, 7}), blanks});

  Expr left = suppress(call, candidates);
  if (const int64_t limit = call.integer("keep_top_k", -1); limit >= 0) {
    const auto [best, places] = best_of(call, left, limit);
    left = filled_like(left, kLowest)("ScatterElements", {places, best}, {{"axis", int64_t{1}}});
  }
  left = left.reshape(Ints{-1});
  const Expr is_empty = left.reduce("ReduceMax", {0})("Equal", {left.like(kLowest)});
  const Expr is_shown =
      concat({left("Greater", {left.like(kLowest)}), is_empty("Expand", {scores.size(0)})});
  return {rows.gather(is_shown("NonZero")).unsqueeze({0})};
}

constexpr LayerKind kSsdLayers[] = {
    {"DetectionOutput",
     detection_output,
     "detection_output_param",
     "num_classes share_location background_label_id nms_param code_type keep_top_k "
     "variance_encoded_in_target confidence_threshold save_output_param visualize "
     "visualize_threshold save_file",
     {3, 5}},
    {"PriorBox",
     prior_box,
     "prior_box_param",
     "min_size max_size aspect_ratio flip clip variance img_size img_h img_w step step_h step_w "
     "offset",
     {2, 2}},
};

}  // namespace

std::span<const LayerKind> ssd_layers() { return kSsdLayers; }

}  // namespace burnish::caffe
