#include "formats/caffe/layers.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "ops/axes.h"

namespace burnish::caffe {
namespace {

// A gigabyte, which is more than any real blob.
constexpr int64_t kMaxFilled = int64_t{1} << 28;

int64_t integer_in(const TextField& field, int64_t least) {
  const auto value = field.as<int64_t>();
  if (value < least || value > INT32_MAX) {
    fail("{}: '{}' is {}, but must be from {} to {}", field.place(), field.name, value, least,
         INT32_MAX);
  }
  return value;
}

// Old files give every blob four axes, and forks give a vector any number.
bool fits(Shape stored, Shape wanted) {
  const bool is_vector = wanted.size() <= 1;
  for (Shape* shape : {&stored, &wanted}) {
    if (is_vector) std::erase(*shape, 1);
    shape->erase(shape->begin(), std::ranges::find_if(*shape, [](int64_t n) { return n != 1; }));
  }
  return stored == wanted;
}

Tensor zeros(const Shape& shape) {
  if (element_count(shape) > kMaxFilled) fail("a blob of {} is too large to fill", shape);
  return {DType::kFloat32, shape};
}

// The kernel of a deconvolution that interpolates.
void fill_bilinear(Tensor& kernels) {
  const int64_t size = kernels.shape().back();
  const double radius = std::ceil(static_cast<double>(size) / 2);
  const auto weight = [&](int64_t tap) {
    return 1 - std::abs(static_cast<double>(2 * tap - (size - 1))) / (2 * radius);
  };
  for (int64_t i = 0; float& value : kernels.values<float>()) {
    value = static_cast<float>(weight(i % size) * weight(i / size % size));
    ++i;
  }
}

}  // namespace

std::optional<Tensor> fill(const TextField& filler, const Shape& shape) {
  const auto type = filler.get<std::string>("type", "constant");
  const bool is_bilinear = type == "bilinear" && shape.size() == 4 && shape[2] == shape[3];
  if (type != "constant" && !is_bilinear) return std::nullopt;
  Tensor tensor = zeros(shape);
  if (is_bilinear) {
    fill_bilinear(tensor);
  } else {
    std::ranges::fill(tensor.values<float>(), static_cast<float>(filler.get<double>("value", 0)));
  }
  return tensor;
}

std::vector<Expr> Call::bottoms() const {
  std::vector<Expr> all;
  while (all.size() < layer.bottoms.size()) all.push_back(bottom(all.size()));
  return all;
}

bool Call::flag(std::string_view name, bool fallback) const {
  return settings.get<bool>(name, fallback);
}

double Call::real(std::string_view name, double fallback) const {
  return settings.get<double>(name, fallback);
}

int64_t Call::integer(std::string_view name, int64_t fallback, int64_t least) const {
  const TextField* field = settings.find(name);
  return field ? integer_in(*field, least) : fallback;
}

Ints Call::integers(std::string_view name, int64_t least) const {
  Ints values;
  for (const TextField* field : settings.all(name)) values.push_back(integer_in(*field, least));
  return values;
}

int64_t Call::count(std::string_view name) const {
  if (!settings.has(name)) fail("'{}' is missing; give it", name);
  return integer(name, 0, 1);
}

std::string_view Call::choice(std::string_view name, std::span<const std::string_view> names,
                              std::string_view fallback) const {
  const TextField* field = settings.find(name);
  return field ? names[field->as_enum(names)] : fallback;
}

int Call::axis(std::string_view name, int64_t fallback) const {
  return normalize_axis(integer(name, fallback), bottom().rank());
}

Tensor Call::take_blob(const Shape& shape, std::string_view filler) {
  const std::vector<Tensor>& stored = supply_.weights.of(layer);
  const size_t index = taken_++;
  if (index < stored.size()) {
    if (fits(stored[index].shape(), shape)) return stored[index].reshaped(shape);
    fail(
        "its blob {} is {} in the weights, but the prototxt needs {}; use the prototxt and "
        "the .caffemodel that were published together",
        index, stored[index].shape(), shape);
  }
  if (stored.empty() && supply_.needs_no_weights) return zeros(shape);
  // Caffe fills whatever is missing, and so hides a wrong file. Only a filler that the author chose
  // is believed, and after it the zeros of a bias.
  if (stored.empty() && !filler.empty() && (index > 0 || settings.has(filler))) {
    if (std::optional<Tensor> filled = fill(settings.message(filler), shape)) {
      if (index == 0) warn(cat("has no stored weights, so its {} made them", filler));
      return std::move(*filled);
    }
  }
  refuse_missing_blob();
}

void Call::refuse_missing_blob() const {
  const Weights& weights = supply_.weights;
  if (const size_t stored = weights.of(layer).size(); stored > 0) {
    fail(
        "the prototxt needs more blobs than the {} in the weights; check bias_term, or use the "
        "prototxt and the .caffemodel that were published together",
        stored);
  }
  if (weights.path().empty()) {
    fail("it needs weights; give the net's .caffemodel with --weights, or weights= in Python");
  }
  constexpr size_t kMaxShown = 5;
  const std::span spare = weights.spare_layers();
  const std::string others =
      cat(", but has some for {}{}", join(spare.first(std::min(spare.size(), kMaxShown)), ", "),
          spare.size() > kMaxShown ? " and more" : "");
  fail(
      "{} has no weights for a layer of that name{}; use the .caffemodel that was trained with "
      "this prototxt",
      weights.path(), spare.empty() ? "" : others);
}

Expr Call::learned(std::string_view role, const Shape& shape, std::string_view filler) {
  return constant(role, take_blob(shape, filler));
}

void Call::expect_no_more_blobs() const {
  if (const size_t stored = supply_.weights.of(layer).size(); stored > taken_) {
    fail(
        "the weights have {} blobs for it, but the prototxt needs {}; check bias_term, or use "
        "the prototxt and the .caffemodel that were published together",
        stored, taken_);
  }
}

Expr Call::constant(std::string_view role, Tensor value) const {
  return {emit, emit.tensor(role, std::move(value))};
}

void Call::warn(std::string_view warning) const {
  supply_.warnings.push_back(cat("{} {}", describe(layer), warning));
}

const LayerKind* find_kind(std::string_view type) {
  for (const auto family : {activation_layers, arithmetic_layers, movement_layers,
                            normalization_layers, recurrent_layers, ssd_layers, window_layers}) {
    const auto found = std::ranges::find(family(), type, &LayerKind::type);
    if (found != family().end()) return &*found;
  }
  return nullptr;
}

Expr reshape_axes(const Expr& x, int begin, int end, const Ints& sizes) {
  Ints head(begin, 0);
  head.insert(head.end(), sizes.begin(), sizes.end());
  if (end == x.rank()) return x.reshape(head);
  return x("Reshape", {concat({x.ints(head), x.shape(end, x.rank())})});
}

int64_t fixed_count(const Expr& x, int begin, int end) {
  Shape sizes;
  for (int axis = begin; axis < end; ++axis) sizes.push_back(x.fixed_size(axis));
  return element_count(sizes);
}

}  // namespace burnish::caffe
