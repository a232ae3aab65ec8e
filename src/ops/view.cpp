// Operators that give their input's elements another shape.
#include <algorithm>

#include "ops/compute.h"
#include "ops/families.h"
#include "ops/rules.h"

namespace burnish {
namespace {

void set_shape(const Inference& in, std::optional<Dims> shape) {
  in.outputs[0] = {in[0].dtype, std::move(shape), in[0].contents};
}

void infer_identity(const Inference& in) { in.outputs[0] = in[0]; }

void infer_dropout(const Inference& in) {
  expect_dtype(in, 0, Accepts::kFloats);
  expect_scalar(in, 2, DType::kBool);
  if (in.has(2) && known_elements(in, 2) != Dims{0}) {
    unsupported("training_mode may be on: export the model for inference");
  }
  infer_identity(in);
}

// Whether a symbolic entry in Reshape's target is the size itself. At run time it might be -1, or
// a 0 that copies the input's size.
bool is_literal(const Dim& entry, size_t axis, const std::optional<Dims>& input, bool allow_zero) {
  if ((entry - 1).is_nonnegative() || (allow_zero && entry.is_nonnegative())) return true;
  if (!input) return false;
  if (axis < input->size() && entry == (*input)[axis]) return true;
  // A factor of the element count is 0 only for an empty tensor. Its shape is then taken to be the
  // one that the exporter meant, as nothing could be proved about any transformer otherwise.
  if (std::ranges::find(*input, entry) != input->end()) return true;
  return entry.is_nonnegative() && (axis >= input->size() || exact_div(product(*input), entry));
}

// The size that an entry in Reshape's target stands for, if that is plain without the others.
std::optional<Dim> target_size(const Dim& entry, size_t axis, const std::optional<Dims>& input,
                               bool allow_zero) {
  if (!entry.is_constant()) {
    return is_literal(entry, axis, input, allow_zero) ? std::optional(entry) : std::nullopt;
  }
  if (entry.value() < -1) fail("{} is not a size", entry);
  if (entry == -1) return std::nullopt;
  if (entry != 0 || allow_zero) return entry;
  if (!input) return std::nullopt;
  if (axis >= input->size()) fail("a 0 copies axis {}, which the shape {} lacks", axis, *input);
  return (*input)[axis];
}

Dims reshape(const std::optional<Dims>& input, const Dims& target, bool allow_zero) {
  if (std::ranges::count(target, Dim(-1)) > 1) fail("the shape {} has more than one -1", target);
  Dims shape(target.size(), 1);
  std::vector<size_t> open;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (std::optional<Dim> size = target_size(target[axis], axis, input, allow_zero)) {
      shape[axis] = std::move(*size);
    } else {
      open.push_back(axis);
    }
  }
  const Dim others = product(shape);
  if (input && open.size() == 1 && target[open[0]] == -1) {
    if (others == 0) fail("the -1 in {} could be any size, as another is 0", target);
    shape[open[0]] = floor_div(product(*input), others);
  } else {
    for (const size_t axis : open) shape[axis] = Dim::unknown();
  }
  if (input && differ(product(*input), product(shape))) {
    fail("the shape {} cannot be reshaped to {}", *input, target);
  }
  return shape;
}

void infer_reshape(const Inference& in) {
  const bool allow_zero = read_flag(in.attributes(), "allowzero");
  const List target = read_list(in, 1);
  set_shape(in,
            target.elements ? reshape(in[0].shape, *target.elements, allow_zero) : target.sizes());
}

void infer_flatten(const Inference& in) {
  const auto axis = in.attributes().get<int64_t>("axis", 1);
  if (!in[0].shape) return set_shape(in, unknown_dims(2));
  const Dims& shape = *in[0].shape;
  const int rank = in[0].rank();
  const auto middle = shape.begin() + (axis == rank ? rank : normalize_axis(axis, rank));
  set_shape(in, Dims{product({shape.begin(), middle}), product({middle, shape.end()})});
}

std::optional<Dims> squeeze_all(Dims shape) {
  std::erase(shape, Dim(1));
  const auto might_be_one = [](const Dim& size) { return !differ(size, 1); };
  if (std::ranges::any_of(shape, might_be_one)) return std::nullopt;
  return shape;
}

void infer_squeeze(const Inference& in) {
  const std::optional<Ints> given = read_list(in, 1).numbers();
  if (!given || !in[0].shape) return set_shape(in, std::nullopt);
  Dims shape = *in[0].shape;
  if (given->empty()) return set_shape(in, squeeze_all(std::move(shape)));
  Ints axes = normalize_axes(*given, in[0].rank());
  std::ranges::sort(axes);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (differ(shape[*axis], 1)) fail("axis {} of {} is not of size 1", *axis, in[0]);
    shape.erase(shape.begin() + *axis);
  }
  set_shape(in, std::move(shape));
}

void infer_unsqueeze(const Inference& in) {
  const std::optional<Ints> given = read_list(in, 1).numbers();
  if (!given || !in[0].shape) return set_shape(in, std::nullopt);
  Dims shape = *in[0].shape;
  Ints axes = normalize_axes(*given, static_cast<int>(shape.size() + given->size()));
  std::ranges::sort(axes);
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, Dim(1));
  set_shape(in, std::move(shape));
}

void evaluate_view(const Evaluation& run) {
  copy_elements(run[0], 0, run.outputs[0], 0, run[0].size());
}

constexpr Op kViewOps[] = {
    {"Identity", {}, {}, OpKind::kView, 0, infer_identity, evaluate_view, no_flops, false, true},
    {"Dropout", {1, 3}, {}, OpKind::kView, 0, infer_dropout, evaluate_view, no_flops},
    {"Reshape", {2, 2}, {}, OpKind::kView, 0b10, infer_reshape, evaluate_view, no_flops},
    {"Flatten", {}, {}, OpKind::kView, 0, infer_flatten, evaluate_view, no_flops},
    {"Squeeze", {1, 2}, {}, OpKind::kView, 0b10, infer_squeeze, evaluate_view, no_flops},
    {"Unsqueeze", {2, 2}, {}, OpKind::kView, 0b10, infer_unsqueeze, evaluate_view, no_flops},
};

}  // namespace

std::span<const Op> view_ops() { return kViewOps; }

}  // namespace burnish
